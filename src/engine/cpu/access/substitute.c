#include "engine/cpu/access/substitute.h"

#include "check/access/copy.h"

void substitute_load(Cargo *out, const Site *site, u32 lanes) {
    for (u32 i = 0; i < divide_up(site->size, 4); i++) {
        out->undefined[i].lanes |= lanes;
        FOR_EACH_LANE (lane, lanes) {
            out->words[i][lane] = 0;
            out->undefined[i].bits[lane] = low_bits(MIN(site->size, 4) * 8);
            out->undefined[i].origins[lane] = ORIGIN_SUBSTITUTE;
        }
    }
}

u32 substitute_lanes(const Warp *warp, Operand operand) {
    u32 lanes = 0, slot = warp->context->base + operand_slot(operand);
    FOR_EACH_LANE (lane, taint_lanes(warp, operand))
        lanes |= (u32)(warp->stack.origins[slot][lane] == ORIGIN_SUBSTITUTE) << lane;
    return lanes;
}

// Differs for each block that the warp runs, so that nothing has to be cleared between them.
static u64 turn_of(const Warp *warp) {
    return hash_mix(hash_mix(0, warp->run->serial), warp->block->index);
}

u32 warp_misled(const Warp *warp) { return warp->misled_turn == turn_of(warp) ? warp->misled : 0; }

void warp_mislead(Warp *warp, u32 lanes) {
    warp->misled = warp_misled(warp) | lanes;
    warp->misled_turn = turn_of(warp);
    __atomic_store_n(&warp->run->misled, true, __ATOMIC_RELAXED);
}

void substitute_end_launch(const Run *run) {
    if (run->misled || run->lost_stores)
        copy_excuse_launch(run->launch->params, run->launch->kernel->param_bytes);
    if (run->lost_stores) copy_excuse_untouched();
}
