#include "engine/cpu/access/scans.h"

// The difference must be the defined sum of the lane before, or 0 in the warp's first lane.
u32 scan_cancelled_lanes(const Warp *warp, const Insn *insn, const Slot *values) {
    u32 words = insn->result_count, sums = 0, items = 0, cancelled = 0;
    for (u32 i = 0; i < words; i++) {
        sums |= taint_lanes(warp, sources_of(insn)[i]);
        items |= taint_lanes(warp, sources_of(insn)[words + i]);
    }
    FOR_EACH_LANE (lane, sums & items & ((warp->lanes.active & ~sums) << 1 | 1)) {
        u64 before = lane ? operand_of(values, 0, words, lane - 1) : 0;
        u64 rest = operand_of(values, 0, words, lane) - operand_of(values, 1, words, lane) - before;
        cancelled |= (u32)(words > 1 ? !rest : !(u32)rest) << lane;
    }
    return cancelled;
}
