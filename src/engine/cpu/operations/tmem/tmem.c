// Issues the work that one thread starts for its block, and has the waits and the fence.
#include "engine/cpu/operations/tmem/tmem.h"

#include "engine/cpu/operations/mbarrier.h"
#include "engine/cpu/operations/tmem/copies.h"
#include "engine/cpu/operations/tmem/product.h"
#include "engine/cpu/operations/tmem/registers.h"
#include "engine/cpu/schedule/warp.h"

static const Insn *run_issue(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    FOR_EACH_LANE (lane, lanes->active) {
        TmemJob job = tmem_job(warp, insn, 1U << lane, insn->source_count);
        (insn->op == OP_TMEM_PRODUCT ? tmem_product
         : insn->op == OP_TMEM_COPY  ? tmem_copy
                                     : tmem_shift)(&job);
        if (run_abandoned(warp->run)) return warp_exit(warp, insn);
        // Two lanes at one address have been reported as a race, of which the rest follows.
        u32 first = lowest_bit(lanes->active);
        if (lane != first && warp->run->races &&
            tmem_source(&job, 0) == source_word(warp, insn, 0, first))
            warp->block->order.muted = true;
    }
    return insn + 1;
}

// On a GPU the work takes long enough for every waiting warp to see each phase of the mbarrier, and
// programs count on that. Here it takes no time, so the thread lets the others have a turn.
static const Insn *run_tensor_commit(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    TmemJob job = tmem_job(warp, insn, lanes->active, insn->source_count);
    const Site *site = job.op->site;
    Block *blocks[2];
    Reference reference;
    if (!tmem_blocks(&job, blocks)) return warp_exit(warp, insn);
    reference_from(&reference, warp, insn, site, insn->arg);
    FOR_EACH_LANE (lane, lanes->active) {
        Agent agent = agent_of(AGENT_TENSOR, lane);
        u64 address = reference.addresses[lane];
        if (!job.op->multicast) mbarrier_arrive_after(warp, site, lane, address, agent);
        FOR_EACH_BIT (rank, source_word(warp, insn, 2, lane) & low_bits(warp->run->cluster_size))
            mbarrier_arrive_after(warp, site, lane, shared_in_block(address, rank), agent);
    }
    return warp_suspend(warp, insn + 1, GROUP_YIELDED);
}

static TmemWarp *state_of(Warp *warp) { return &tmem_of(warp->block)->warps[warp->index]; }

static void complete(Warp *warp, Agent agent, u32 time) {
    warp_order_complete_copies(warp->order, ALL_LANES, warp->order->members, agent, time);
}

static const Insn *run_tensor_wait(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    bool loads = insn->mode == OP_TMEM_LOAD;
    if (!warp->run->races) return insn + 1;
    if (loads) state_of(warp)->has_loads = false;
    complete(warp, loads ? agent_of(AGENT_TMEM_LOAD, LOADS_WAITED_FOR) : AGENT_TMEM_STORE,
             warp_order_tick(warp->order));
    return insn + 1;
}

static const Insn *run_load_used(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    const TmemWarp *state = state_of(warp);
    const TmemOp *load = insn->detail;
    if (state->has_loads)
        complete(warp, agent_of(AGENT_TMEM_LOAD, LOADS_USED),
                 state->loads[load->site->number % REMEMBERED_LOADS]);
    return insn + 1;
}

static const Insn *run_tensor_fence(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    if (warp->run->races) warp_order_give(warp->order, lanes->active, &state_of(warp)->fenced);
    return insn + 1;
}

void tmem_handlers(Handler *table) {
    table[OP_TMEM_ALLOCATE] = run_tmem_allocate;
    table[OP_TMEM_FREE] = run_tmem_free;
    table[OP_TMEM_RELINQUISH] = run_tmem_relinquish;
    table[OP_TMEM_LOAD] = run_tmem_load;
    table[OP_TMEM_STORE] = run_tmem_store;
    table[OP_TMEM_COPY] = table[OP_TMEM_SHIFT] = table[OP_TMEM_PRODUCT] = run_issue;
    table[OP_TMEM_COMMIT] = run_tensor_commit;
    table[OP_TMEM_WAIT] = run_tensor_wait;
    table[OP_TMEM_LOAD_USED] = run_load_used;
    table[OP_TMEM_FENCE] = run_tensor_fence;
}
