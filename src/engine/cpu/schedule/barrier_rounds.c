// A barrier with a count lets through the first warps that come. They are always the same ones only
// if each arrival of a round follows every arrival of the round before, which happens-before tells.
#include "engine/cpu/schedule/barrier_rounds.h"

#include "check/sync/report.h"
#include "engine/cpu/schedule/warp.h"

typedef struct Arrival {
    const Insn *pc;
    const CallContext *context;
    u32 time;
} Arrival;

typedef struct BarrierRound {
    u32 arrived, waited; // a bit for each warp
    u32 threads;
    Arrival arrivals[MOST_WARPS];
} BarrierRound;

typedef struct BarrierRounds {
    BarrierRound both[2];
    u32 current;
} BarrierRounds;

static Arrival arrival_of(const Warp *warp) {
    return (Arrival){warp->groups->pc, warp->groups->context, warp->block->order.clock};
}

static LanesAt lanes_of(const Block *block, u32 index, Arrival arrival) {
    return (LanesAt){context_place(arrival.context, arrival.pc->place), block->index,
                     index * WARP_SIZE, .lanes = 1};
}

static COLD void report(Warp *warp, BarrierMisuse misuse, u32 other, Arrival earlier) {
    Block *block = warp->block;
    if (!warp_checks(warp, CHECK_SYNC) || block->order.muted) return;
    sync_report_numbered(&warp->run->launch->info, misuse, warp->barrier,
                         lanes_of(block, other, earlier),
                         lanes_of(block, warp->index, arrival_of(warp)));
    block->order.muted = true;
}

static bool follows(const View *known, const Warp *other, u32 time) {
    Past past = {other->order->number, time, AGENT_THREAD};
    FOR_EACH_LANE (lane, other->order->members)
        if (view_is_after(known, &other->run->detector, past, lane)) return true;
    return false;
}

static void check_order(Warp *warp, const BarrierRound *last) {
    u32 others = last->arrived & ~(1U << warp->index);
    bool alone = last->threads == WARP_SIZE && warp->barrier_threads == WARP_SIZE;
    if (!others || last->waited >> warp->index & 1 || alone || !warp->run->races ||
        block_has_polled(warp->block, warp->run))
        return;
    View known = {0};
    warp_order_give(warp->order, warp->order->members, &known);
    FOR_EACH_BIT (i, others)
        if (!follows(&known, &warp->block->warps[i], last->arrivals[i].time))
            report(warp, BARRIER_TWO_GROUPS, i, last->arrivals[i]);
    view_clear(&known);
}

static u32 warps_counted(const Run *run, u32 threads) {
    return threads ? (threads + WARP_SIZE - 1) / WARP_SIZE : run->warps;
}

static void check_company(Warp *warp, const Barrier *barrier, const BarrierRound *round) {
    if (warps_counted(warp->run, barrier->threads) ==
        warps_counted(warp->run, warp->barrier_threads))
        return;
    u32 other = lowest_bit(barrier->arrived);
    report(warp, BARRIER_TWO_COUNTS, other,
           barrier->waiting >> other & 1 ? arrival_of(&warp->block->warps[other])
                                         : round->arrivals[other]);
}

void barrier_rounds_arrive(Warp *warp) {
    Block *block = warp->block;
    Barrier *barrier = &block->barriers[warp->barrier];
    if (!block->rounds) block->rounds = xalloc(BARRIER_NUMBERS * sizeof(BarrierRounds));
    BarrierRounds *rounds = &block->rounds[warp->barrier];
    if (!barrier->arrived) rounds->current ^= 1;
    BarrierRound *round = &rounds->both[rounds->current], *last = &rounds->both[!rounds->current];
    if (!barrier->arrived) {
        round->arrived = round->waited = 0;
        round->threads = warp->barrier_threads;
        // Every warp follows a round of the whole block, so after one there is nothing to watch.
        if (!last->threads) last->arrived = 0;
        barrier->watched = round->threads || last->threads;
        if (!barrier->watched) return;
    } else {
        check_company(warp, barrier, round);
        if (!barrier->watched) return;
    }
    check_order(warp, last);
    round->arrivals[warp->index] = arrival_of(warp);
    round->arrived |= 1U << warp->index;
    if ((warp->groups->pc->mode & BARRIER_KIND_MASK) != BARRIER_ARRIVE)
        round->waited |= 1U << warp->index;
}

void barrier_rounds_end(Block *block) {
    for (u32 number = 0; number < BARRIER_NUMBERS; number++)
        block->barriers[number].watched = false;
    free(block->rounds);
    block->rounds = NULL;
}
