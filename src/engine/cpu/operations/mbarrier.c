// An mbarrier's state is kept beside the block, under the offset of its word.
#include "engine/cpu/operations/mbarrier.h"

#include "check/words.h"
#include "engine/cpu/access/transfer.h"
#include "engine/cpu/access/visit.h"
#include "engine/cpu/schedule/barrier.h"
#include "engine/cpu/schedule/warp.h"

enum { MOST_ARRIVALS = (1 << 20) - 1 };

struct Mbarrier {
    Block *block;
    u32 queue; // its number in the cluster
    u32 phase;
    i32 expected, pending, bytes;
    Past init;
    u32 init_lane;
    u32 waiters; // warps that have found this phase incomplete
    u32 refused; // warps that have found the last complete one so
    // The last bulk copy or commit of this phase and of the one before. Without one the agent is 0.
    Past copy, earlier_copy;
    View arriving, arrived, arrived_earlier; // so far, in the last complete phase, and before that
};

Agent mbarrier_agent(const Mbarrier *mbarrier, AgentKind kind) {
    return agent_of(kind, mbarrier->queue);
}

static void mbarrier_free(Mbarrier *mbarrier) {
    if (!mbarrier) return;
    view_clear(&mbarrier->arriving);
    view_clear(&mbarrier->arrived);
    view_clear(&mbarrier->arrived_earlier);
    free(mbarrier);
}

void mbarriers_free(Map *mbarriers) {
    for (size_t i = 0; i < mbarriers->capacity; i++) mbarrier_free(mbarriers->entries[i].value);
    map_free(mbarriers);
}

MbarrierDebt mbarrier_awaited_by(const Warp *warp) {
    const Map *mbarriers = &warp->block->mbarriers;
    for (size_t i = 0; i < mbarriers->capacity; i++) {
        const Mbarrier *mbarrier = mbarriers->entries[i].value;
        if (mbarrier && mbarrier->waiters >> warp->index & 1)
            return (MbarrierDebt){mbarrier->expected, mbarrier->pending, mbarrier->bytes,
                                  mbarrier->phase};
    }
    return (MbarrierDebt){0};
}

static void report_misuse(Warp *warp, const Site *site, const char *fault, const char *help) {
    const LaunchInfo *launch = &warp->run->launch->info;
    const Place *place = context_place(warp->context, site->place);
    u64 key = hash_place(hash_mix(FINDING_BARRIER_DIVERGENCE, (uintptr_t)fault), place);
    if (!warp_checks(warp, CHECK_SYNC) || warp->block->order.muted || finding_repeat(key, 1))
        return;
    Finding *finding =
        finding_new(FINDING_BARRIER_DIVERGENCE, SEVERITY_ERROR,
                    "in " MARK_SYMBOL ", a cuda::barrier or mbarrier %s", launch->kernel, fault);
    finding_at_device(finding, "barrier", place, "used here, in block %s",
                      words_index(warp->block->index, launch->grid).text);
    finding_at_launch(finding, launch);
    finding_help(finding, "%s", help);
    finding_send(finding, key, 1);
}

static bool locate(Warp *warp, const Site *site, u32 lane, u64 address, Target *target) {
    Reference reference = {.site = site, .lanes = 1U << lane};
    u32 rest = reference.lanes;
    reference.addresses[lane] = address;
    if (!target_next(warp, &reference, TOUCH_ATOMIC, &rest, target)) return false;
    if (target->storage != STORAGE_SHARED)
        report_misuse(warp, site, "is not in shared memory", "declare it __shared__");
    return target->storage == STORAGE_SHARED;
}

static bool follows_init_fence(const Warp *warp, const Mbarrier *mbarrier, u32 lanes) {
    const WarpOrder *order = warp->order;
    if (warp_order_holds(order, VIEW_MBARRIER_INIT, mbarrier->init, 1U << mbarrier->init_lane))
        return true;
    FOR_EACH_LANE (lane, lanes)
        if (!warp_order_lane_holds(order, lane, VIEW_MBARRIER_INIT, mbarrier->init,
                                   mbarrier->init_lane))
            return false;
    return true;
}

// Every use must follow the initialisation, which is a plain write. fence.mbarrier_init releases
// that write and no other, so a use that follows such a fence is only recorded. Another block
// learns of a copy's use only by waiting for the copy, so that use is its agent's.
static Mbarrier *find_for(Warp *warp, const Site *site, u32 lanes, u64 address, AgentKind kind) {
    Target target;
    u32 lane = lowest_bit(lanes);
    if (!locate(warp, site, lane, address, &target)) return NULL;
    u32 offset = target.offsets[lane];
    FOR_EACH_LANE (other, lanes) target.offsets[other] = offset;
    RaceAccess access = {.order = warp->order,
                         .site = warp->context->first_site + site->index,
                         .flags = ACCESS_STRONG | LEVEL_DEVICE << ACCESS_LEVEL_SHIFT,
                         .lanes = lanes,
                         .size = site->size,
                         .element_size = site->size,
                         .shape = SHAPE_UNIFORM,
                         .offsets = target.offsets,
                         .object = {NULL, target.variable, target.start, target.size}};
    Mbarrier *mbarrier = map_get(&target.block->mbarriers, offset);
    SharedRaces *races = &target.block->shared.races;
    if (kind && mbarrier && target.block != warp->block)
        race_access_set_agent(&access, mbarrier_agent(mbarrier, kind));
    if (warp->run->races && mbarrier && follows_init_fence(warp, mbarrier, lanes)) {
        shared_races_make_exact(races, target.tag);
        race_record(&races->shadow, &access, warp->block->order.clock);
    } else if (warp->run->races) {
        shared_races_check(races, target.tag, &access);
    }
    if (!mbarrier) {
        report_misuse(
            warp, site, "is used before it is initialised",
            target.block == warp->block
                ? "let one thread call init(&barrier, count), and then call __syncthreads()"
                : "it is another block's, so call cluster.sync() after that block has initialised "
                  "it");
        run_fail(warp->run, LAUNCH_TRAPPED, true);
    }
    return mbarrier;
}

Mbarrier *mbarrier_find(Warp *warp, const Site *site, u32 lane, u64 address, AgentKind kind) {
    return find_for(warp, site, 1U << lane, address, kind);
}

static void advance(Warp *warp, Mbarrier *mbarrier) {
    warp->block->cluster->fresh = true;
    if (mbarrier->pending || mbarrier->bytes) return;
    mbarrier->phase++;
    mbarrier->pending = mbarrier->expected;
    mbarrier->refused = mbarrier->waiters;
    mbarrier->waiters = 0;
    mbarrier->earlier_copy = mbarrier->copy;
    mbarrier->copy = (Past){0};
    view_copy(&mbarrier->arrived_earlier, &mbarrier->arrived);
    view_copy(&mbarrier->arrived, &mbarrier->arriving);
}

// The phase will stand for what the agent has done for this warp so far.
static void await_work(Warp *warp, Mbarrier *mbarrier, Agent agent) {
    if (!warp->run->races) return;
    mbarrier->copy = (Past){warp->order->number, warp->block->order.clock, agent};
    warp_order_give_copies(warp->order, warp->order->members, agent, warp_order_tick(warp->order),
                           &mbarrier->arriving);
}

void mbarrier_complete_copy(Warp *warp, Mbarrier *mbarrier, AgentKind kind, u32 bytes) {
    await_work(warp, mbarrier, mbarrier_agent(mbarrier, kind));
    mbarrier->bytes -= (i32)bytes;
    advance(warp, mbarrier);
}

static void forgive_excess(Warp *warp, const Site *site, Mbarrier *mbarrier) {
    report_misuse(warp, site, "gets more arrivals than it expects",
                  "initialise it with the number of threads that arrive in each phase");
    mbarrier->pending = 0;
}

void mbarrier_arrive_after(Warp *warp, const Site *site, u32 lane, u64 address, Agent agent) {
    Mbarrier *mbarrier = mbarrier_find(warp, site, lane, address, AGENT_THREAD);
    if (!mbarrier) return;
    if (mbarrier->block != warp->block) visit_mbarrier(warp, site, 1U << lane, mbarrier->block);
    await_work(warp, mbarrier, agent);
    gate_arrive(warp, site, 1U << lane, &mbarrier->arriving);
    if (--mbarrier->pending < 0) forgive_excess(warp, site, mbarrier);
    advance(warp, mbarrier);
}

static MbarrierStep step_of(const Insn *insn) {
    return (MbarrierStep)(insn->mode & MBARRIER_STEP_MASK);
}

static void initialise(Warp *warp, const Insn *insn, const Reference *reference) {
    const u32 *counts = lanes_source(&warp->lanes, sources_of(insn)[2]);
    Cargo zeros = {0};
    Past now = {warp->order->number, warp->block->order.clock, AGENT_THREAD};
    transfer_store(warp, reference, &zeros);
    FOR_EACH_LANE (lane, reference->lanes) {
        Target target;
        if (!locate(warp, reference->site, lane, reference->addresses[lane], &target)) continue;
        mbarrier_free(map_remove(&target.block->mbarriers, target.offsets[lane]));
        if (step_of(insn) == MBARRIER_INVALIDATE) continue;
        Mbarrier *mbarrier = xalloc(sizeof *mbarrier);
        mbarrier->block = target.block;
        mbarrier->queue = warp->block->cluster->mbarrier_count++;
        mbarrier->init = now;
        mbarrier->init_lane = lane;
        mbarrier->expected = mbarrier->pending = (i32)counts[lane];
        map_put(&target.block->mbarriers, target.offsets[lane], mbarrier);
        if (!counts[lane] || counts[lane] > MOST_ARRIVALS)
            report_misuse(warp, reference->site,
                          "is initialised with a count outside 1 to 1,048,575",
                          "give it the number of arrivals in each phase");
    }
}

static void arrive(Warp *warp, const Insn *insn, Mbarrier *mbarrier, u32 lane) {
    Lanes *lanes = &warp->lanes;
    i32 count = (i32)lanes_source(lanes, sources_of(insn)[2])[lane];
    i32 bytes = (i32)lanes_source(lanes, sources_of(insn)[3])[lane];
    lanes_result(lanes, insn->arg[0])[lane] = mbarrier->phase;
    lanes_result(lanes, insn->arg[1])[lane] = (u32)mbarrier->pending;
    if (step_of(insn) == MBARRIER_EXPECT || step_of(insn) == MBARRIER_COMPLETE) {
        mbarrier->bytes += step_of(insn) == MBARRIER_EXPECT ? count : -count;
    } else {
        mbarrier->bytes += bytes;
        mbarrier->pending -= count;
        if (step_of(insn) == MBARRIER_DROP) mbarrier->expected -= count;
    }
    if (mbarrier->pending < 0) {
        forgive_excess(warp, insn->detail, mbarrier);
    } else if (insn->mode & MBARRIER_NO_COMPLETE && !mbarrier->pending && !mbarrier->bytes) {
        report_misuse(warp, insn->detail, "has its phase completed by a .noComplete arrival",
                      "leave the last arrival of each phase to an ordinary mbarrier.arrive");
    }
    advance(warp, mbarrier);
}

// Copies complete at once here. On a GPU the last phase may still be waiting for its copy, unless
// the warp has learnt otherwise. A wait for the parity of the phase before would then pass at once,
// so it does here, and what the warp does next races with the copy.
static bool may_be_a_phase_behind(Warp *warp, const Mbarrier *mbarrier) {
    Past copy = mbarrier->earlier_copy;
    if (!copy.agent || warp_order_follows(warp->order, copy, 1)) return false;
    FOR_EACH_LANE (lane, warp->order->members)
        if (warp_order_bond(warp->order, lane, copy, 0) != BOND_NONE) return false;
    return !block_has_polled(warp->block, warp->run);
}

// For the same reason a first test may fail on a GPU, so it does here. A loop just tries again.
static bool refuse_once(Warp *warp, Mbarrier *mbarrier) {
    if (mbarrier->refused >> warp->index & 1 || !may_be_a_phase_behind(warp, mbarrier))
        return false;
    mbarrier->refused |= 1U << warp->index;
    warp->block->cluster->fresh = true;
    return true;
}

// Returns the lanes whose phase is complete.
static u32 test(Warp *warp, const Insn *insn, Mbarrier *mbarrier, u32 lanes) {
    const u32 *phases = lanes_source(&warp->lanes, sources_of(insn)[2]);
    u32 done = 0;
    FOR_EACH_LANE (lane, lanes) done |= ((phases[lane] ^ mbarrier->phase) & 1) << lane;
    if (done == lanes && refuse_once(warp, mbarrier)) return 0;
    if (done) gate_pass(warp, insn->detail, done, &mbarrier->arrived);
    if (done == lanes) return done;
    if (step_of(insn) == MBARRIER_TEST_PARITY && may_be_a_phase_behind(warp, mbarrier)) {
        gate_pass(warp, insn->detail, lanes & ~done, &mbarrier->arrived_earlier);
        return lanes;
    }
    mbarrier->waiters |= 1U << warp->index;
    warp_doze(warp);
    return done;
}

static u32 step(Warp *warp, const Insn *insn, Mbarrier *mbarrier, u32 lanes) {
    if (step_of(insn) == MBARRIER_TEST || step_of(insn) == MBARRIER_TEST_PARITY)
        return test(warp, insn, mbarrier, lanes);
    if (mbarrier->block != warp->block && step_of(insn) != MBARRIER_EXPECT)
        visit_mbarrier(warp, insn->detail, lanes, mbarrier->block);
    if (warp->run->races && step_of(insn) == MBARRIER_AFTER_COPIES)
        warp_order_give_copies(warp->order, lanes, AGENT_COPY, warp_order_tick(warp->order),
                               &mbarrier->arriving);
    else if (step_of(insn) != MBARRIER_EXPECT)
        gate_arrive(warp, insn->detail, lanes, &mbarrier->arriving);
    FOR_EACH_LANE (lane, lanes) arrive(warp, insn, mbarrier, lane);
    return 0;
}

// Takes out of *rest its first lane, and those with the same address.
static u32 take_together(const Reference *reference, u32 *rest) {
    u64 address = reference->addresses[lowest_bit(*rest)];
    u32 together = 0;
    FOR_EACH_LANE (lane, *rest) together |= (u32)(reference->addresses[lane] == address) << lane;
    *rest &= ~together;
    return together;
}

const Insn *run_mbarrier(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    Reference reference;
    u32 done = 0;
    reference_from(&reference, warp, insn, insn->detail, sources_of(insn));
    taint_use(warp, insn, sources_of(insn)[2], USE_SYNC);
    bool resets = step_of(insn) == MBARRIER_INIT || step_of(insn) == MBARRIER_INVALIDATE;
    if (resets) initialise(warp, insn, &reference);
    for (u32 rest = resets ? 0 : lanes->active; rest;) {
        u64 address = reference.addresses[lowest_bit(rest)];
        u32 together = take_together(&reference, &rest);
        Mbarrier *mbarrier = find_for(warp, reference.site, together, address, AGENT_THREAD);
        done |= mbarrier ? step(warp, insn, mbarrier, together) : together;
    }
    lanes_set_predicate(lanes, insn->arg[2], done);
    for (u32 i = 0; i < insn->result_count; i++) taint_clear(warp, insn->arg[i]);
    return insn + 1;
}

// Only its mbarrier tells that the store is done. That releases the thread's earlier accesses too.
const Insn *run_async_store(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    const AsyncCopy *copy = insn->detail;
    Reference to, signal;
    Cargo cargo;
    reference_from(&to, warp, insn, copy->to, insn->arg);
    reference_from(&signal, warp, insn, copy->mbarrier, insn->arg + 2);
    cargo_from_operands(&cargo, warp, insn->arg + 4, insn->source_count - 4U);
    for (u32 rest = lanes->active; rest;) {
        u64 address = signal.addresses[lowest_bit(rest)];
        to.lanes = take_together(&signal, &rest);
        Mbarrier *mbarrier = find_for(warp, signal.site, to.lanes, address, AGENT_THREAD);
        if (!mbarrier) continue;
        to.agent = mbarrier_agent(mbarrier, AGENT_STORE);
        if (copy->to->combine)
            transfer_update(warp, &to, &cargo, NULL, NULL);
        else
            transfer_store(warp, &to, &cargo);
        if (warp->run->races)
            warp_order_give_copies(warp->order, to.lanes, to.agent, warp_order_tick(warp->order),
                                   &mbarrier->arriving);
        gate_arrive(warp, signal.site, to.lanes, &mbarrier->arriving);
        mbarrier->bytes -= (i32)(copy->to->size * count_bits(to.lanes));
        advance(warp, mbarrier);
    }
    return insn + 1;
}
