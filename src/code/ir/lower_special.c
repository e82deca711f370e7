// Special registers: slots of the read-only banks, constants, or a few operations.
#include "code/decode/special.h"
#include "code/ir/builder.h"
#include "code/ir/sync.h"

// The registers that are just a slot, with those of y and z after that of x.
static const struct {
    Bank bank; // BANK_FRAME for any other register
    u32 slot;  // in BANK_CONSTANT, the value itself
} slots[SPECIAL_COUNT] = {
    [SPECIAL_TID] = {BANK_WARP, WARP_TID_X},
    [SPECIAL_CTAID] = {BANK_BLOCK, BLOCK_CTAID_X},
    [SPECIAL_NTID] = {BANK_LAUNCH, LAUNCH_NTID_X},
    [SPECIAL_NCTAID] = {BANK_LAUNCH, LAUNCH_NCTAID_X},
    [SPECIAL_WARPID] = {BANK_WARP, WARP_NUMBER},
    [SPECIAL_NWARPID] = {BANK_CONSTANT, 64},
    [SPECIAL_SMID] = {BANK_BLOCK, BLOCK_MULTIPROCESSOR},
    [SPECIAL_NSMID] = {BANK_LAUNCH, LAUNCH_MULTIPROCESSORS},
    [SPECIAL_GRIDID] = {BANK_LAUNCH, LAUNCH_GRID_ID},
    [SPECIAL_CLUSTERID] = {BANK_BLOCK, BLOCK_CLUSTERID_X},
    [SPECIAL_NCLUSTERID] = {BANK_LAUNCH, LAUNCH_NCLUSTERID_X},
    [SPECIAL_CLUSTER_CTAID] = {BANK_BLOCK, BLOCK_CLUSTER_CTAID_X},
    [SPECIAL_CLUSTER_NCTAID] = {BANK_LAUNCH, LAUNCH_CLUSTER_NCTAID_X},
    [SPECIAL_CLUSTER_CTARANK] = {BANK_BLOCK, BLOCK_CLUSTER_RANK},
    [SPECIAL_CLUSTER_NCTARANK] = {BANK_LAUNCH, LAUNCH_CLUSTER_SIZE},
    [SPECIAL_DYNAMIC_SMEM_SIZE] = {BANK_LAUNCH, LAUNCH_DYNAMIC_SHARED},
    [SPECIAL_RESERVED_BEGIN] = {BANK_CONSTANT, 0},
    [SPECIAL_RESERVED_END] = {BANK_CONSTANT, SHARED_RESERVED_BYTES},
    [SPECIAL_WORKSPACE_HIGH] = {BANK_LAUNCH, LAUNCH_WORKSPACE_HIGH},
    [SPECIAL_WORKSPACE_LOW] = {BANK_LAUNCH, LAUNCH_WORKSPACE_LOW},
    [SPECIAL_CURRENT_GRAPH_EXEC] = {BANK_CONSTANT, 0},
};

static Operand from_slot(Lower *lower, Special special, u32 axis) {
    Bank bank = slots[special].bank;
    u32 slot = slots[special].slot + axis;
    if (bank == BANK_BLOCK) lower->block_slots = MAX(lower->block_slots, slot + 1);
    return bank == BANK_CONSTANT ? lower_constant(lower, slot) : operand_at(bank, slot);
}

Operand lower_cluster_rank(Lower *lower) { return from_slot(lower, SPECIAL_CLUSTER_CTARANK, 0); }

static u32 value_in_lane(Special special, u32 lane) {
    u32 own = 1U << lane, below = own - 1;
    switch (special) {
    case SPECIAL_LANEMASK_EQ: return own;
    case SPECIAL_LANEMASK_LT: return below;
    case SPECIAL_LANEMASK_LE: return below | own;
    case SPECIAL_LANEMASK_GE: return ~below;
    case SPECIAL_LANEMASK_GT: return ~(below | own);
    default: return lane;
    }
}

static Operand from_lanes(Lower *lower, Special special) {
    u32 words[WARP_SIZE];
    for (u32 lane = 0; lane < WARP_SIZE; lane++) words[lane] = value_in_lane(special, lane);
    return lower_lane_table(lower, words);
}

static Value read_clock(Lower *lower) {
    Value value = {lower_temporary(lower), lower_temporary(lower)};
    EMIT(lower, OP_CLOCK, 2, value.lo, value.hi);
    return value;
}

static Operand shared_bytes_from(Lower *lower, u32 offset) {
    u32 fixed = lower->program->kernel->dynamic_shared_offset - offset;
    return lower_operation(lower, OP_ADD_32, 0, lower_constant(lower, fixed),
                           operand_at(BANK_LAUNCH, LAUNCH_DYNAMIC_SHARED));
}

static Operand is_explicit_cluster(Lower *lower) {
    const PtxFunction *kernel = lower->program->kernel->function;
    bool declared = kernel->cluster[0] || kernel->explicit_cluster;
    Operand result = lower_temporary_predicate(lower);
    EMIT(lower, OP_LESS_U32, 1, result, lower_constant(lower, declared ? 0 : 1),
         operand_at(BANK_LAUNCH, LAUNCH_CLUSTER_SIZE));
    return result;
}

// Like any operation without effects, this is dropped if nothing reads its result.
static Operand unknown_value(Lower *lower, const char *name, const char *why) {
    Operand result = lower_temporary(lower);
    EMIT(lower, OP_UNKNOWN_VALUE, 1, result)->detail =
        arena_copy(lower_arena(lower), &(Unmodelled){name, why}, sizeof(Unmodelled));
    return result;
}

Value lower_special(Lower *lower, const char *name, PtxType type) {
    u32 axis;
    Special special = decode_special(name, &axis);
    Operand zero = lower_constant(lower, 0);
    if (!special || (special == SPECIAL_IS_EXPLICIT_CLUSTER) != (type == PTX_PRED)) {
        lower_refuse_because(lower, "the special register", name);
        return (Value){type == PTX_PRED ? lower_temporary_predicate(lower) : zero, zero};
    }
    if (special_rows[special].fate == FATE_INCOMPLETE)
        return (Value){unknown_value(lower, name, special_rows[special].note), zero};
    switch (special) {
    case SPECIAL_LANEID:
    case SPECIAL_LANEMASK_EQ:
    case SPECIAL_LANEMASK_LT:
    case SPECIAL_LANEMASK_LE:
    case SPECIAL_LANEMASK_GE:
    case SPECIAL_LANEMASK_GT: return (Value){from_lanes(lower, special), zero};
    case SPECIAL_CLOCK: return read_clock(lower);
    case SPECIAL_CLOCK_HIGH: return (Value){read_clock(lower).hi, zero};
    case SPECIAL_TOTAL_SMEM_SIZE:
        return (Value){shared_bytes_from(lower, SHARED_RESERVED_BYTES), zero};
    case SPECIAL_AGGR_SMEM_SIZE: return (Value){shared_bytes_from(lower, 0), zero};
    case SPECIAL_IS_EXPLICIT_CLUSTER: return (Value){is_explicit_cluster(lower), zero};
    default: break;
    }
    if (slots[special].bank != BANK_FRAME) return (Value){from_slot(lower, special, axis), zero};
    lower_refuse_because(lower, "the special register", name);
    return (Value){zero, zero};
}
