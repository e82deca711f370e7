// Barriers, and the operations that the lanes of a warp do together.
#include "code/ir/builder.h"
#include "code/ir/sync.h"

void lower_converge(Lower *lower) { EMIT(lower, OP_MEET, 0, lower_constant(lower, UINT32_MAX)); }

static void lower_barrier(Lower *lower) {
    const Decoded *decoded = lower->decoded;
    u32 mode = decoded->kind, count = 0, reduces = decoded->effects & EFFECT_ASSIGNS ? 1 : 0;
    Operand args[4];
    if (reduces) {
        PtxType type = decoded->kind == BARRIER_COUNT ? PTX_U32 : PTX_PRED;
        args[count++] = lower_target(lower, lower_operand(lower, 0), type).lo;
    }
    if (decoded->effects & EFFECT_ALIGNED) mode |= BARRIER_ALIGNED;
    if (decode_is_counted(lower->instruction)) mode |= BARRIER_COUNTED;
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
    return lower->decoded->effects & EFFECT_SYNCS ? lower_word(lower, index) : active_mask(lower);
}

static void lower_shfl(Lower *lower) {
    u32 kind = lower->decoded->kind;
    Value results = word_and_predicate(lower);
    Operand value = lower_source(lower, lower_operand(lower, 1), PTX_B32).lo;
    EMIT(lower, OP_SHUFFLE, 2, results.lo, results.hi, value, lower_word(lower, 2),
         lower_word(lower, 3), member_mask(lower, 4))
        ->mode = kind;
}

static void lower_vote(Lower *lower) {
    u32 kind = lower_take_required(lower, "all any uni ballot");
    PtxType type = kind == VOTE_BALLOT ? PTX_B32 : PTX_PRED;
    EMIT(lower, OP_VOTE, 1, lower_target(lower, lower_operand(lower, 0), type).lo,
         lower_source(lower, lower_operand(lower, 1), PTX_PRED).lo, member_mask(lower, 2))
        ->mode = kind;
}

static void lower_match(Lower *lower) {
    u32 kind = lower_take_required(lower, "any all");
    PtxType type = lower_type(lower, 0);
    Value results = word_and_predicate(lower);
    Value value = lower_source(lower, lower_operand(lower, 1), type);
    if (ptx_type_bits(type) < 64) value.hi = lower_constant(lower, 0);
    EMIT(lower, OP_MATCH, 2, results.lo, results.hi, value.lo, value.hi, member_mask(lower, 2))
        ->mode = kind;
}

static void lower_redux(Lower *lower) {
    PtxType type = lower_type(lower, 0);
    Combine combine = lower->decoded->combine;
    Operand value = lower_source(lower, lower_operand(lower, 1), type).lo;
    u32 flags = ptx_type_is_signed(type) ? REDUCE_SIGNED : 0;
    if (combine == COMBINE_NONE || combine > COMBINE_XOR) lower_refuse(lower);
    if (ptx_type_is_float(type)) {
        if (type != PTX_F32 || (combine != COMBINE_MIN && combine != COMBINE_MAX))
            lower_refuse(lower);
        if (lower_take(lower, "abs")) value = lower_unary(lower, OP_ABS_F32, 0, value);
        flags = REDUCE_FLOAT | (lower_take(lower, "NaN") ? REDUCE_NAN : 0);
    }
    EMIT(lower, OP_REDUCE, 1, lower_target(lower, lower_operand(lower, 0), type).lo, value,
         member_mask(lower, 2))
        ->mode = combine | flags;
}

static void lower_elect(Lower *lower) {
    Value results = word_and_predicate(lower);
    EMIT(lower, OP_ELECT, 2, results.lo, results.hi, member_mask(lower, 1));
}

Lowering *const sync_lowerings[OPCODE_COUNT] = {
    [OPCODE_BAR_SYNC] = lower_barrier,
    [OPCODE_BAR_ARRIVE] = lower_barrier,
    [OPCODE_BAR_RED] = lower_barrier,
    [OPCODE_BARRIER_SYNC] = lower_barrier,
    [OPCODE_BARRIER_ARRIVE] = lower_barrier,
    [OPCODE_BARRIER_RED] = lower_barrier,
    [OPCODE_SHFL] = lower_shfl,
    [OPCODE_VOTE] = lower_vote,
    [OPCODE_MATCH] = lower_match,
    [OPCODE_REDUX] = lower_redux,
    [OPCODE_ELECT] = lower_elect,
};
