// Counts arrivals, releases the waiting warps, and tells the race detector.
#include "engine/cpu/schedule/barrier.h"

#include "engine/cpu/access/taint.h"
#include "engine/cpu/operations/control.h"
#include "engine/cpu/schedule/barrier_rounds.h"
#include "engine/cpu/schedule/sync_report.h"
#include "engine/cpu/schedule/warp.h"

static BarrierKind kind_of(const Insn *insn) {
    return (BarrierKind)(insn->mode & BARRIER_KIND_MASK);
}

static const Insn *run_barrier(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    const Operand *in = sources_of(insn);
    u32 first = lowest_bit(lanes->active);
    for (u32 i = 0; UNLIKELY(warp->tainted) && i < insn->source_count; i++)
        taint_report(warp, insn, in[i], i < 2 ? USE_SYNC : USE_BRANCH);
    warp->barrier = lanes_source(lanes, in[0])[first] % BARRIER_NUMBERS;
    if (insn->mode & BARRIER_WARPGROUP)
        warp->barrier = BARRIER_NUMBERS + warp->index / WARPGROUP_WARPS;
    warp->barrier_threads = lanes_source(lanes, in[1])[first];
    if (insn->result_count) warp->barrier_truth |= lanes_predicate(lanes, in[2]) & lanes->active;
    return warp_suspend(warp, insn, GROUP_AT_BARRIER);
}

static void give_result(Warp *warp, const Group *group, u32 count, u32 threads) {
    const Insn *insn = group->pc;
    warp_enter(warp, group->context);
    warp->lanes.active = group->lanes;
    taint_clear(warp, insn->arg[0]);
    if (kind_of(insn) == BARRIER_COUNT) {
        FOR_EACH_LANE (lane, group->lanes) lanes_result(&warp->lanes, insn->arg[0])[lane] = count;
    } else {
        bool truth = kind_of(insn) == BARRIER_AND ? count == threads : count;
        lanes_set_predicate(&warp->lanes, insn->arg[0], truth ? ALL_LANES : 0);
    }
}

static COLD void give_results(Block *block, u32 warps) {
    u32 count = 0, threads = 0;
    FOR_EACH_BIT (i, warps) {
        count += count_bits(block->warps[i].barrier_truth);
        threads += count_bits(block->warps[i].order->live);
        block->warps[i].barrier_truth = 0;
    }
    FOR_EACH_BIT (i, warps) {
        Warp *warp = &block->warps[i];
        for (const Group *group = warp->groups; group < warp->groups + warp->group_count; group++)
            if (group->pc->result_count) give_result(warp, group, count, threads);
    }
}

static inline void let_group_go(Group *group) {
    group->pc++;
    group->state = GROUP_READY;
}

static inline void let_go(Warp *warp) {
    for (u32 i = 0; i < warp->group_count; i++) let_group_go(&warp->groups[i]);
}

// Returns whether any of the warps waits for a result.
static bool inspect(Block *block, const Barrier *barrier) {
    const Warp *first_warp = &block->warps[lowest_bit(barrier->waiting)];
    const Group *first = first_warp->groups;
    bool reduces = first->pc->result_count;
    FOR_EACH_BIT (i, barrier->waiting) {
        const Warp *warp = &block->warps[i];
        for (const Group *group = warp->groups; group < warp->groups + warp->group_count; group++) {
            if (LIKELY(group->pc == first->pc && group->context == first->context)) continue;
            reduces |= group->pc->result_count;
            if (!barrier->threads && group->pc->mode & first->pc->mode & BARRIER_ALIGNED)
                report_divergent_barrier(first_warp, first, warp, group);
        }
    }
    return reduces;
}

static void order(Block *block, Barrier *barrier, const Run *run) {
    if (!barrier->threads) {
        const Warp *first = &block->warps[lowest_bit(barrier->waiting)];
        block_order_barrier(&block->order,
                            context_place(first->groups->context, first->groups->pc->place));
        if (run->shared_bytes) shared_races_barrier(&block->shared.races, run->plain);
        block->shared.calm = barrier->waiting == barrier->alike &&
                             barrier->pc->mode & BARRIER_CALM && !block->shared.races.lasting;
        return;
    }
    FOR_EACH_BIT (i, barrier->waiting)
        warp_order_take(block->warps[i].order, ALL_LANES, &barrier->gate);
    view_clear(&barrier->gate);
}

static void complete_if_due(Block *block, u32 number, const Run *run) {
    Barrier *barrier = &block->barriers[number];
    if (barrier->threads
            ? (count_bits(barrier->arrived) + barrier->repeats) * WARP_SIZE < barrier->threads
            : (block->live & ~barrier->arrived) != 0)
        return;
    if (barrier->waiting & ~barrier->alike && inspect(block, barrier))
        give_results(block, barrier->waiting);
    if (run->races) order(block, barrier, run);
    Warp *warps = block->warps;
    FOR_EACH_BIT (i, barrier->waiting & ~barrier->alike) let_go(&warps[i]);
    FOR_EACH_BIT (i, barrier->alike) let_group_go(warps[i].groups);
    block->ready |= barrier->waiting;
    block->busy_barriers &= ~(1U << number);
    barrier->arrived = barrier->waiting = barrier->alike = barrier->threads = barrier->repeats = 0;
}

void barrier_warp_arrives(Warp *warp) {
    Block *block = warp->block;
    Barrier *barrier = &block->barriers[warp->barrier];
    u32 bit = 1U << warp->index;
    if (UNLIKELY(warp->barrier_threads || barrier->watched) && warp->barrier < BARRIER_NUMBERS)
        barrier_rounds_arrive(warp);
    if (!barrier->arrived) barrier->threads = warp->barrier_threads;
    if (UNLIKELY(barrier->threads) && warp->run->races)
        warp_order_give(warp->order, warp->order->members, &barrier->gate);
    block->busy_barriers |= 1U << warp->barrier;
    barrier->repeats += (barrier->arrived & bit) != 0;
    barrier->arrived |= bit;
    if (UNLIKELY(kind_of(warp->groups->pc) == BARRIER_ARRIVE) && barrier->threads) {
        let_go(warp);
        block->ready |= bit;
    } else {
        barrier->waiting |= bit;
    }
    complete_if_due(block, warp->barrier, warp->run);
}

// __syncthreads, by a warp whose lanes are all here.
const Insn *run_block_barrier(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    Block *block = warp->block;
    Barrier *barrier = block->barriers;
    if (UNLIKELY(warp->group_count || barrier->watched)) return run_barrier(lanes, insn);
    u32 bit = 1U << warp->index;
    warp->groups[0] = (Group){insn, warp->context, lanes->active, GROUP_AT_BARRIER};
    warp->group_count = 1;
    if (!barrier->alike) {
        barrier->pc = insn;
        barrier->context = warp->context;
        block->busy_barriers |= 1;
    }
    if (LIKELY(barrier->pc == insn && barrier->context == warp->context)) barrier->alike |= bit;
    warp->barrier = warp->barrier_threads = 0;
    block->ready &= ~bit;
    barrier->waiting |= bit;
    if (!(block->live & ~(barrier->arrived |= bit))) complete_if_due(block, 0, warp->run);
    return WARP_SETTLED;
}

void barriers_recount(Block *block, const Run *run) {
    FOR_EACH_BIT (number, block->busy_barriers) complete_if_due(block, number, run);
}

static void wake_from_cluster(Warp *warp) {
    warp->cluster_due |= warp->cluster_arrived;
    warp->cluster_arrived = 0;
    for (Group *group = warp->groups; group < warp->groups + warp->group_count; group++) {
        if (group->state != GROUP_AT_CLUSTER) continue;
        group->state = GROUP_READY;
        warp->block->ready |= 1U << warp->index;
    }
}

static void count_for_cluster(Warp *arriving, u32 lanes) {
    Cluster *cluster = arriving->block->cluster;
    const Run *run = arriving->run;
    if (!lanes || (cluster->pending -= count_bits(lanes))) return;
    view_copy(&cluster->arrived, &cluster->arriving);
    for (Block *block = cluster->blocks; block < cluster->blocks + run->cluster_size; block++) {
        for (Warp *warp = block->warps; warp < block->warps + run->warps; warp++) {
            cluster->pending += count_bits(warp->order->live);
            wake_from_cluster(warp);
        }
    }
    cluster->fresh = true;
}

void cluster_lanes_exit(Warp *warp, u32 lanes) {
    count_for_cluster(warp, lanes & ~warp->cluster_arrived);
}

void gate_arrive(Warp *warp, const Site *site, u32 lanes, View *gate) {
    if (!warp->run->races) return;
    if (releases(site->semantics)) {
        warp_order_give(warp->order, lanes, gate);
        return;
    }
    warp->block->order.leader->relaxed_arrival = context_place(warp->context, site->place);
    warp_order_give_relaxed(warp->order, lanes, gate);
}

void gate_pass(Warp *warp, const Site *site, u32 lanes, const View *gate) {
    if (acquires(site->semantics)) {
        warp_order_take(warp->order, lanes, gate);
        return;
    }
    warp->block->order.leader->relaxed_wait = context_place(warp->context, site->place);
    warp_order_take_relaxed(warp->order, lanes, gate);
}

static const Insn *run_cluster_arrive(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    u32 arriving = lanes->active & ~warp->cluster_arrived;
    gate_arrive(warp, insn->detail, lanes->active, &warp->block->cluster->arriving);
    warp->cluster_arrived |= arriving;
    warp->cluster_due &= ~arriving;
    count_for_cluster(warp, arriving);
    warp->stop = 0; // other groups of this warp may have woken
    return insn + 1;
}

static const Insn *run_cluster_wait(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    if (lanes->active & ~warp->cluster_due) return warp_suspend(warp, insn, GROUP_AT_CLUSTER);
    warp->cluster_due &= ~lanes->active;
    gate_pass(warp, insn->detail, lanes->active, &warp->block->cluster->arrived);
    return insn + 1;
}

static const Insn *run_fence(Lanes *lanes, const Insn *insn) {
    static const Unmodelled restricted = {"a fence with .sync_restrict",
                                          "it is taken to order global memory too, which may hide "
                                          "a race on data that is handed over"};
    Warp *warp = warp_of(lanes);
    const Site *site = insn->detail;
    Footprint *footprint = warp->run->launch->footprint;
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (site->scope >= SCOPE_DEVICE) footprint_fences(footprint);
    if (site->scope == SCOPE_SYSTEM) footprint_signals_host(footprint);
    if (!warp->run->races) return insn + 1;
    if (insn->mode == FENCE_TOO_STRONG || (insn->mode && warp->run->cluster_size > 1))
        report_unmodelled(warp, insn, &restricted);
    warp_order_fence(warp->order, lanes->active, (Level)MIN(site->scope, SCOPE_DEVICE),
                     acquires(site->semantics), releases(site->semantics));
    return insn + 1;
}

static const Insn *run_special_fence(Lanes *lanes, const Insn *insn) {
    static const struct {
        u8 from, to;
    } parts[] = {
        [FENCE_ASYNC_SHARED] = {VIEW_ACQUIRED, VIEW_ASYNC_SHARED},
        [FENCE_ASYNC_GLOBAL] = {VIEW_ACQUIRED, VIEW_ASYNC_GLOBAL},
        [FENCE_MAP_RELEASE] = {VIEW_ACQUIRED, VIEW_MAP_RELEASED},
        [FENCE_MAP_ACQUIRE] = {VIEW_MAP_RELEASED, VIEW_MAP_ACQUIRED},
        [FENCE_MBARRIER_INIT] = {VIEW_ACQUIRED, VIEW_MBARRIER_INIT},
    };
    Warp *warp = warp_of(lanes);
    if (warp->run->races)
        warp_order_fence_into(warp->order, lanes->active, parts[insn->mode].from,
                              parts[insn->mode].to);
    return insn + 1;
}

void barrier_handlers(Handler *table) {
    table[OP_SPECIAL_FENCE] = run_special_fence;
    table[OP_BARRIER] = run_barrier;
    table[OP_CLUSTER_ARRIVE] = run_cluster_arrive;
    table[OP_CLUSTER_WAIT] = run_cluster_wait;
    table[OP_FENCE] = run_fence;
}
