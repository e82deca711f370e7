// Special registers: slots of the read-only banks, or constants.
#include "base/text.h"
#include "code/ir/builder.h"

#include <string.h>

typedef struct Special {
    const char *name;
    Bank bank;
    u32 slot; // the value itself in BANK_CONSTANT
    bool has_axes;
} Special;

static const Special specials[] = {
    {"%tid", BANK_WARP, WARP_TID_X, true},
    {"%ctaid", BANK_BLOCK, BLOCK_CTAID_X, true},
    {"%ntid", BANK_LAUNCH, LAUNCH_NTID_X, true},
    {"%nctaid", BANK_LAUNCH, LAUNCH_NCTAID_X, true},
    {"%warpid", BANK_WARP, WARP_NUMBER, false},
    {"%nwarpid", BANK_CONSTANT, 64, false},
    {"%smid", BANK_BLOCK, BLOCK_MULTIPROCESSOR, false},
    {"%nsmid", BANK_LAUNCH, LAUNCH_MULTIPROCESSORS, false},
    {"%gridid", BANK_LAUNCH, LAUNCH_GRID_ID, false},
    {"%clusterid", BANK_BLOCK, BLOCK_CLUSTERID_X, true},
    {"%nclusterid", BANK_LAUNCH, LAUNCH_NCLUSTERID_X, true},
    {"%cluster_ctaid", BANK_BLOCK, BLOCK_CLUSTER_CTAID_X, true},
    {"%cluster_nctaid", BANK_LAUNCH, LAUNCH_CLUSTER_NCTAID_X, true},
    {"%cluster_ctarank", BANK_BLOCK, BLOCK_CLUSTER_RANK, false},
    {"%cluster_nctarank", BANK_LAUNCH, LAUNCH_CLUSTER_SIZE, false},
    {"%dynamic_smem_size", BANK_LAUNCH, LAUNCH_DYNAMIC_SHARED, false},
    {"%envreg1", BANK_LAUNCH, LAUNCH_WORKSPACE_HIGH, false},
    {"%envreg2", BANK_LAUNCH, LAUNCH_WORKSPACE_LOW, false},
    {"%reserved_smem_offset_begin", BANK_CONSTANT, 0, false},
    {"%reserved_smem_offset_end", BANK_CONSTANT, SHARED_RESERVED_BYTES, false},
    {"%reserved_smem_offset_cap", BANK_CONSTANT, SHARED_RESERVED_BYTES, false},
    {"%reserved_smem_offset_0", BANK_CONSTANT, 0, false},
    {"%reserved_smem_offset_1", BANK_CONSTANT, 0, false},
    {"%current_graph_exec", BANK_CONSTANT, 0, false},
};

static bool from_table(Lower *lower, const char *name, Operand *operand) {
    size_t length = strcspn(name, ".");
    const char *axis = name + length;
    for (const Special *special = specials; special < specials + COUNT_OF(specials); special++) {
        if (strncmp(special->name, name, length) != 0 || special->name[length]) continue;
        if (special->has_axes ? !*axis || axis[1] < 'x' || axis[1] > 'z' : *axis) return false;
        u32 slot = special->slot + (*axis ? (u32)(axis[1] - 'x') : 0);
        if (special->bank == BANK_BLOCK) lower->block_slots = MAX(lower->block_slots, slot + 1);
        *operand = special->bank == BANK_CONSTANT ? lower_constant(lower, slot)
                                                  : operand_at(special->bank, slot);
        return true;
    }
    return false;
}

static bool from_lane(Lower *lower, const char *name, Operand *operand) {
    static const char *const names[] = {"%laneid",      "%lanemask_eq", "%lanemask_lt",
                                        "%lanemask_le", "%lanemask_ge", "%lanemask_gt"};
    for (u32 i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(name, names[i]) != 0) continue;
        u32 words[WARP_SIZE];
        for (u32 lane = 0; lane < WARP_SIZE; lane++) {
            u32 own = 1U << lane, below = own - 1;
            words[lane] = (u32[]){lane, own, below, below | own, ~below, ~(below | own)}[i];
        }
        *operand = lower_lane_table(lower, words);
        return true;
    }
    return false;
}

Value lower_special(Lower *lower, const char *name) {
    Operand zero = lower_constant(lower, 0);
    Value value = {zero, zero};
    if (from_table(lower, name, &value.lo) || from_lane(lower, name, &value.lo)) return value;
    if (starts_with(name, "%clock") || starts_with(name, "%globaltimer")) {
        value = (Value){lower_temporary(lower), lower_temporary(lower)};
        EMIT(lower, OP_CLOCK, 2, value.lo, value.hi);
        if (strstr(name, "_hi")) value.lo = value.hi;
    } else if (!strcmp(name, "%total_smem_size") || !strcmp(name, "%aggr_smem_size")) {
        u32 fixed = lower->program->kernel->dynamic_shared_offset;
        if (name[1] == 't') fixed -= SHARED_RESERVED_BYTES;
        value.lo = lower_operation(lower, OP_ADD_32, 0, lower_constant(lower, fixed),
                                   operand_at(BANK_LAUNCH, LAUNCH_DYNAMIC_SHARED));
    } else if (!starts_with(name, "%envreg") && !starts_with(name, "%pm")) {
        lower_refuse_because(lower, "the special register", name);
    }
    return value;
}
