#include "engine/cpu/access/subscript.h"

#include "check/access/subscript.h"
#include "engine/cpu/access/taint.h"
#include "engine/cpu/witness.h"

// An undefined index is left to the access, which reports it.
const Insn *run_subscript(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    const InnerArray *array = insn->detail;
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
