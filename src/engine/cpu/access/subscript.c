#include "engine/cpu/access/subscript.h"

#include "check/access/subscript.h"
#include "engine/cpu/access/taint.h"
#include "engine/cpu/witness.h"

// In a form that becomes vector code. Idle lanes may hold anything, and then it says no.
static bool are_all_inside(const Warp *warp, const Insn *insn, const InnerArray *array) {
    const u32 *low = lanes_source(&warp->lanes, insn->arg[0]),
              *high = lanes_source(&warp->lanes, insn->arg[1]);
    u32 last = (u32)MIN(array->count * array->element_size, INT32_MAX) - 1, signs = 0, highs = 0;
    FOR_ALL_LANES (lane) signs |= low[lane] | (last - low[lane]), highs |= high[lane];
    return !(highs | signs >> 31);
}

// An undefined index is left to the access, which reports it.
const Insn *run_subscript(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    const InnerArray *array = insn->detail;
    if (LIKELY(are_all_inside(warp, insn, array))) return lanes_go(lanes, insn + 1);
    u32 outside = 0;
    FOR_EACH_LANE (lane, lanes->active & ~taint_lanes(warp, insn->arg[0]))
        outside |= (u32)(source_wide(warp, insn, 0, lane) >= array->count * array->element_size)
                   << lane;
    if (LIKELY(!outside) || !warp_checks(warp, CHECK_MEMORY)) return insn + 1;
    u32 lane = lowest_bit(outside);
    BadSubscript bad = {.place = warp_place(warp, insn),
                        .launch = &warp->run->launch->info,
                        .array = array,
                        .index = (i64)source_wide(warp, insn, 0, lane) / (i64)array->element_size,
                        .block = warp->block->index,
                        .thread = warp->index * WARP_SIZE + lane,
                        .witness = witness_at(warp, insn->ptx_index)};
    subscript_report(&bad, count_bits(outside));
    return insn + 1;
}
