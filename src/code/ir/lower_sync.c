// Barriers, and the operations that the lanes of a warp do together.
#include "code/ir/builder.h"
#include "code/ir/sync.h"

void lower_converge(Lower *lower) { EMIT(lower, OP_MEET, 0, lower_constant(lower, UINT32_MAX)); }

static u32 take_required(Lower *lower, const char *choices) {
    int choice = lower_take_one(lower, choices);
    if (choice < 0) lower_refuse(lower);
    return (u32)MAX(choice, 0);
}

static void lower_cluster_barrier(Lower *lower) {
    bool waits = take_required(lower, "arrive wait");
    lower_take(lower, "aligned");
    lower_take_one(lower, "release acquire");
    lower_emit(lower, waits ? OP_CLUSTER_WAIT : OP_CLUSTER_ARRIVE, 0, 0, NULL)->mode =
        !lower_take(lower, "relaxed");
}

static void lower_barrier(Lower *lower) {
    if (lower_take(lower, "warp")) {
        take_required(lower, "sync");
        EMIT(lower, OP_WARP_SYNC, 0, lower_word(lower, 0));
        return;
    }
    if (lower_take(lower, "cluster")) {
        lower_cluster_barrier(lower);
        return;
    }
    lower_take(lower, "cta");
    u32 mode = take_required(lower, "sync arrive red"), count = 0;
    u32 reduces = mode == BARRIER_COUNT;
    Operand args[4];
    if (reduces) {
        mode += take_required(lower, "popc and or");
        PtxType type = mode == BARRIER_COUNT ? PTX_U32 : PTX_PRED;
        args[count++] = lower_target(lower, lower_operand(lower, 0), type).lo;
    }
    if (lower_take(lower, "aligned") || lower_is(lower, "bar")) mode |= BARRIER_ALIGNED;
    if (lower->instruction->operand_count == 2 + 2 * reduces) mode |= BARRIER_COUNTED;
    args[count++] = lower_word(lower, reduces);
    args[count++] =
        mode & BARRIER_COUNTED ? lower_word(lower, reduces + 1) : lower_constant(lower, 0);
    if (reduces)
        args[count++] =
            lower_source(lower, lower_operand(lower, mode & BARRIER_COUNTED ? 3 : 2), PTX_PRED).lo;
    u32 number = 1;
    if (!(mode & ~BARRIER_ALIGNED) && lower_is_constant(lower, args[0], &number) && !number)
        mode |= BARRIER_PLAIN;
    lower_emit(lower, OP_BARRIER, reduces, count - reduces, args)->mode = mode;
}

// The results `d` or `d|p`.
static Value word_and_predicate(Lower *lower) {
    const PtxOperand *operand = lower_operand(lower, 0);
    if (operand->kind != PTX_OPERAND_PAIR)
        return (Value){lower_target(lower, operand, PTX_B32).lo, lower_temporary_predicate(lower)};
    return (Value){lower_target(lower, &operand->items[0], PTX_B32).lo,
                   lower_target(lower, &operand->items[1], PTX_PRED).lo};
}

static Operand active_mask(Lower *lower) {
    Operand mask = lower_temporary(lower);
    EMIT(lower, OP_ACTIVE_MASK, 1, mask);
    return mask;
}

// Before sm_70 these instructions had no mask, and took whichever lanes were active.
static Operand member_mask(Lower *lower, u32 index) {
    return lower_take(lower, "sync") ? lower_word(lower, index) : active_mask(lower);
}

static void lower_shfl(Lower *lower) {
    u32 kind = take_required(lower, "up down bfly idx");
    Value results = word_and_predicate(lower);
    Operand value = lower_source(lower, lower_operand(lower, 1), PTX_B32).lo;
    EMIT(lower, OP_SHUFFLE, 2, results.lo, results.hi, value, lower_word(lower, 2),
         lower_word(lower, 3), member_mask(lower, 4))
        ->mode = kind;
}

static void lower_vote(Lower *lower) {
    u32 kind = take_required(lower, "all any uni ballot");
    PtxType type = kind == VOTE_BALLOT ? PTX_B32 : PTX_PRED;
    EMIT(lower, OP_VOTE, 1, lower_target(lower, lower_operand(lower, 0), type).lo,
         lower_source(lower, lower_operand(lower, 1), PTX_PRED).lo, member_mask(lower, 2))
        ->mode = kind;
}

static void lower_match(Lower *lower) {
    u32 kind = take_required(lower, "any all");
    PtxType type = lower_type(lower, 0);
    Value results = word_and_predicate(lower);
    Value value = lower_source(lower, lower_operand(lower, 1), type);
    if (ptx_type_bits(type) < 64) value.hi = lower_constant(lower, 0);
    EMIT(lower, OP_MATCH, 2, results.lo, results.hi, value.lo, value.hi, member_mask(lower, 2))
        ->mode = kind;
}

static void lower_redux(Lower *lower) {
    PtxType type = lower_type(lower, 0);
    Combine combine = lower_take_combine(lower);
    if (combine == COMBINE_NONE || combine > COMBINE_XOR || ptx_type_is_float(type))
        lower_refuse(lower);
    EMIT(lower, OP_REDUCE, 1, lower_target(lower, lower_operand(lower, 0), type).lo,
         lower_word(lower, 1), member_mask(lower, 2))
        ->mode = combine | (ptx_type_is_signed(type) ? REDUCE_SIGNED : 0);
}

static void lower_elect(Lower *lower) {
    Value results = word_and_predicate(lower);
    EMIT(lower, OP_ELECT, 2, results.lo, results.hi, member_mask(lower, 1));
}

static void lower_activemask(Lower *lower) {
    EMIT(lower, OP_ACTIVE_MASK, 1, lower_target(lower, lower_operand(lower, 0), PTX_B32).lo);
}

bool lower_sync(Lower *lower) {
    static const Form forms[] = {
        {"bar", lower_barrier}, {"barrier", lower_barrier},       {"shfl", lower_shfl},
        {"vote", lower_vote},   {"match", lower_match},           {"redux", lower_redux},
        {"elect", lower_elect}, {"activemask", lower_activemask}, {0},
    };
    return lower_by_form(lower, forms);
}
