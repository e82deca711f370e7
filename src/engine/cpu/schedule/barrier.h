// The barriers of blocks and clusters. A warp arrives at a block's barrier once all its lanes that
// have not exited are waiting.
#pragma once
#include "engine/cpu/state.h"

void barrier_handlers(Handler *table);

void barrier_warp_arrives(Warp *warp);
void barriers_recount(Block *block, const Run *run);
static inline void barrier_warp_exits(Warp *warp) {
    Block *block = warp->block;
    block->live &= ~(1U << warp->index);
    if (!block->live) block->cluster->live_blocks--;
    if (UNLIKELY(block->busy_barriers)) barriers_recount(block, warp->run);
}

// The two sides of a cluster's barrier or an mbarrier, for the race check. `gate` collects what the
// arriving lanes have done, and the site's semantics say how much of that is passed on.
void gate_arrive(Warp *warp, const Site *site, u32 lanes, View *gate);
void gate_pass(Warp *warp, const Site *site, u32 lanes, const View *gate);

void cluster_lanes_exit(Warp *warp, u32 lanes);
const Insn *run_block_barrier(Lanes *lanes, const Insn *insn); // if its mode has BARRIER_PLAIN
