// A warp's stack, and the choice of the group that runs next.
#include "engine/cpu/schedule/warp.h"

#include "base/text.h"
#include "check/words.h"
#include "engine/cpu/access/site_cache.h"
#include "engine/cpu/access/taint.h"
#include "engine/cpu/operations/async.h"
#include "engine/cpu/operations/collective.h"
#include "engine/cpu/schedule/barrier.h"
#include "engine/cpu/schedule/chance.h"

#include <string.h>

enum { POLLING_DEBT = 1 << 24 };
enum { LONGEST_CHAIN = 128 }; // of handlers, which nest in a build that is not optimised

static void *regrown(void *old, size_t old_size, size_t size) {
    void *block = xalloc_aligned(size);
    if (old) memcpy(block, old, old_size);
    free(old);
    return block;
}

void stack_grow(WarpStack *stack, u32 slots) {
    size_t old = stack->capacity, count = MAX(slots, old * 2);
    stack->slots = regrown(stack->slots, old * sizeof(Slot), count * sizeof(Slot));
    stack->predicates = regrown(stack->predicates, old * sizeof(u32), count * sizeof(u32));
    stack->undefined = regrown(stack->undefined, old * sizeof(u32), count * sizeof(u32));
    stack->spoiled = regrown(stack->spoiled, old * sizeof(u32), count * sizeof(u32));
    if (stack->bits) {
        stack->bits = regrown(stack->bits, old * sizeof(Slot), count * sizeof(Slot));
        stack->origins = regrown(stack->origins, old * sizeof(Slot), count * sizeof(Slot));
    }
    stack->capacity = (u32)count;
}

void warp_free(Warp *warp) {
    WarpStack *stack = &warp->stack;
    void *blocks[] = {stack->slots, stack->predicates, stack->undefined, stack->spoiled,
                      stack->bits,  stack->origins,    warp->batches};
    for (u32 i = 0; i < COUNT_OF(blocks); i++) free(blocks[i]);
}

void warp_open_frame(Warp *warp, const CallContext *context, u32 lanes) {
    WarpStack *stack = &warp->stack;
    u32 top = context_top(context);
    if (UNLIKELY(top >= stack->capacity)) stack_grow(stack, top + 1);
    if (UNLIKELY(context->site_limit > warp->worker->site_capacity))
        site_cache_grow(warp->worker, context->site_limit);
    warp->stack_used = MAX(warp->stack_used, top);
    for (u32 slot = top - context->code->local_slots; slot < top; slot++) {
        stack->predicates[slot] |= lanes;
        stack->spoiled[slot] &= ~lanes;
    }
}

// What a warp needs unless it has just run this launch's kernel, and left nothing behind.
static void renew(Warp *warp, Block *block, Run *run, Worker *worker) {
    const CallContext *root = run->prepared->root;
    if (!warp->run) {
        u32 index = (u32)(warp - block->warps);
        *warp = (Warp){.run = run, .worker = worker, .block = block, .index = index};
        warp->order = &block->order.warps[index];
        lanes_set_bank(&warp->lanes, BANK_LAUNCH, run->bank);
        lanes_set_bank(&warp->lanes, BANK_BLOCK, block->bank);
        lanes_set_bank(&warp->lanes, BANK_WARP, run->warp_banks[index]);
    }
    if (warp->tainted) memset(warp->stack.undefined, 0, warp->stack_used * sizeof(u32));
    if (warp->batches) batches_clear(warp->batches);
    warp->tainted = false;
    warp->lanes.watches = run->checks & CHECK_NUMERIC;
    warp->serial = run->serial;
    warp_open_frame(warp, root, ALL_LANES);
    warp_enter(warp, root);
}

// Returns the instruction at which it starts.
ALWAYS_INLINE const Insn *warp_begin(Warp *warp, Block *block, Run *run, Worker *worker) {
    const CallContext *root = run->prepared->root;
    const Code *code = root->code;
    // The results that it keeps from block to block lose their taint, and so are made anew.
    bool first = warp->serial != run->serial || warp->tainted;
    if (UNLIKELY(first || warp->batches || warp->context != root || code->local_slots))
        renew(warp, block, run, worker);
    warp->polling = warp->scans_undefined = false;
    warp->lanes.fuel = QUANTUM;
    warp->barrier_truth = warp->cluster_arrived = warp->cluster_due = 0;
    warp->poll_count = warp->clock_reads = 0;
    warp->stack_used = context_top(root);
    return first ? code->insns : code->insns + code->invariant_count;
}

void warps_begin(Block *block, Run *run, Worker *worker) {
    for (Warp *warp = block->warps, *end = warp + run->warps; warp < end; warp++) {
        const Insn *start = warp_begin(warp, block, run, worker);
        warp->groups[0] = (Group){start, warp->context, warp->order->members, GROUP_READY};
        warp->group_count = 1;
    }
}

static bool goes_before(const Group *a, const Group *b) {
    if (a->context->depth != b->context->depth) return a->context->depth > b->context->depth;
    if (a->context != b->context) return a->context->call < b->context->call;
    return a->pc < b->pc;
}

// Takes a ready group out of the list and makes it the running one. NULL if there is none.
static const Insn *pick(Warp *warp) {
    Group *groups = warp->groups, *best = NULL;
    for (Group *group = groups; group < groups + warp->group_count; group++)
        if (group->state == GROUP_READY &&
            (!best ||
             (UNLIKELY(warp->run->seeded) && chance_reorders_lanes(&warp->run->temperament)) ||
             goes_before(group, best)))
            best = group;
    if (!best) return NULL;
    Group chosen = *best;
    *best = groups[--warp->group_count];
    warp->stop = UINTPTR_MAX;
    for (u32 i = warp->group_count; i-- > 0;) {
        if (groups[i].state != GROUP_READY || groups[i].context != chosen.context) continue;
        if (groups[i].pc > chosen.pc) {
            warp->stop = MIN(warp->stop, (uintptr_t)groups[i].pc);
        } else if (groups[i].pc == chosen.pc) {
            chosen.lanes |= groups[i].lanes;
            groups[i] = groups[--warp->group_count];
        }
    }
    if (chosen.context != warp->context) warp_enter(warp, chosen.context);
    warp->lanes.active = chosen.lanes;
    return chosen.pc;
}

static u32 states_of(const Warp *warp) {
    u32 states = 0;
    for (u32 i = 0; i < warp->group_count; i++) states |= 1U << warp->groups[i].state;
    return states;
}

// No group is ready. Returns whether one is now.
static bool settle(Warp *warp) {
    u32 states = states_of(warp);
    if (states & 1U << GROUP_YIELDED) return false;
    if (states & 1U << GROUP_AT_COLLECTIVE) {
        collective_force(warp);
        return true;
    }
    warp->block->ready &= ~(1U << warp->index);
    if (!states)
        barrier_warp_exits(warp);
    else if (states == 1U << GROUP_AT_BARRIER)
        barrier_warp_arrives(warp);
    return false;
}

ALWAYS_INLINE const Insn *run_group(Warp *warp, const Insn *pc) {
    if (pc->entries) {
        warp->lanes.reach = 0;
        do pc = native_run(&warp->context->native, &warp->lanes, pc);
        while ((uintptr_t)pc < warp->stop);
        return pc;
    }
    do {
        warp->lanes.reach = MIN(warp->stop, (uintptr_t)pc + LONGEST_CHAIN * sizeof(Insn));
        pc = pc->run(&warp->lanes, pc);
    } while ((uintptr_t)pc < warp->stop);
    return pc;
}

// `pc` is where the running group has stopped, or NULL if none has run yet.
static __attribute__((noinline)) void run_groups(Warp *warp, const Insn *pc) {
    u32 budget =
        UNLIKELY(warp->run->preempts) ? chance_budget(&warp->run->temperament) : UINT32_MAX;
    for (u32 i = 0; !pc && i < warp->group_count; i++)
        if (warp->groups[i].state == GROUP_YIELDED) warp->groups[i].state = GROUP_READY;
    while (pc != WARP_SETTLED && !warp->block->cluster->lost) {
        if (pc && warp->lanes.active)
            warp_park(warp, pc, warp->lanes.active, GROUP_READY);
        else if (pc && (warp->group_count > 1 || warp->groups[0].state == GROUP_AT_COLLECTIVE))
            collective_settle(warp);
        if (UNLIKELY(!budget)) return;
        while (!(pc = pick(warp)))
            if (!settle(warp)) return;
        pc = UNLIKELY(warp->tainted || budget != UINT32_MAX) ? taint_run(warp, pc, &budget)
                                                             : run_group(warp, pc);
    }
}

bool warp_step(Warp *warp) {
    warp->moved = true;
    run_groups(warp, NULL);
    return states_of(warp) & 1U << GROUP_YIELDED;
}

// The same for a warp that has its full turn, no undefined values, and one group: these lanes.
ALWAYS_INLINE bool warp_run_from(Warp *warp, const Insn *pc, u32 lanes) {
    warp->moved = true;
    warp->group_count = 0;
    warp->stop = UINTPTR_MAX;
    warp->lanes.active = lanes;
    pc = run_group(warp, pc);
    if (LIKELY(pc == WARP_SETTLED)) return false;
    run_groups(warp, pc);
    return states_of(warp) & 1U << GROUP_YIELDED;
}

ALWAYS_INLINE bool warp_run(Warp *warp) {
    const Group *only = warp->groups;
    if (UNLIKELY(warp->group_count != 1 || only->state != GROUP_READY || warp->tainted ||
                 only->context != warp->context))
        return warp_step(warp);
    return warp_run_from(warp, only->pc, only->lanes);
}

static void run_until_yielded(Block *block, u32 yielded) {
    Warp *warps = block->warps;
    for (u32 pending; (pending = block->ready & ~yielded);)
        FOR_EACH_BIT (i, pending) {
            if (warp_run(&warps[i])) yielded |= 1U << i;
            if (UNLIKELY(block->cluster->lost)) return;
        }
}

void warps_run(Block *block) { run_until_yielded(block, 0); }

// No barrier of the whole block completes before the last warp has begun.
void warps_begin_and_run(Block *block, Run *run, Worker *worker) {
    u32 yielded = 0, bit = 1;
    for (Warp *warp = block->warps, *end = warp + run->warps; warp < end; warp++, bit *= 2) {
        const Insn *start = warp_begin(warp, block, run, worker);
        if (warp_run_from(warp, start, warp->order->members)) yielded |= bit;
        if (UNLIKELY(block->cluster->lost)) return;
    }
    if (block->ready) run_until_yielded(block, yielded);
}

const Insn *warp_yield(Warp *warp, const Insn *pc) {
    if (warp->polling) warp->lanes.fuel += POLLING_DEBT;
    warp->polling = false;
    if (warp->lanes.fuel <= 0) {
        warp->lanes.fuel = QUANTUM;
        warp->block->cluster->tired = true;
    }
    return warp_suspend(warp, pc, GROUP_YIELDED);
}

static void start_polling(Warp *warp) {
    if (!warp->polling) warp->lanes.fuel -= POLLING_DEBT;
    warp->polling = true;
}

void warp_poll(Warp *warp, u64 hash) {
    for (u32 i = 0; i < MIN(warp->poll_count, REMEMBERED_POLLS); i++) {
        if (warp->polls[i] != hash) continue;
        start_polling(warp);
        return;
    }
    warp->polls[warp->poll_count++ % REMEMBERED_POLLS] = hash;
    warp->block->cluster->fresh = true;
}

bool block_has_polled(const Block *block, const Run *run) {
    for (u32 i = 0; i < run->warps; i++)
        if (block->warps[i].poll_count) return true;
    return false;
}

void warp_doze(Warp *warp) {
    warp->block->cluster->dozed = true;
    start_polling(warp);
}

const Insn *warp_exit(Warp *warp, const Insn *insn) {
    u32 lanes = warp->lanes.active;
    warp->order->live &= ~lanes;
    warp->block->cluster->fresh = true;
    warp->lanes.active = 0;
    warp->stop = 0;
    if (UNLIKELY(warp->run->detector.near_hand_offs)) cluster_lanes_exit(warp, lanes);
    if (warp->group_count) return insn;
    warp->block->ready &= ~(1U << warp->index);
    barrier_warp_exits(warp);
    return WARP_SETTLED;
}

void warp_report_unsupported(Warp *warp, const Insn *insn, const char *what) {
    const LaunchInfo *launch = &warp->run->launch->info;
    const Place *place = warp_place(warp, insn);
    u64 key = hash_place(hash_text(what), place);
    run_fail(warp->run, LAUNCH_UNSUPPORTED, true);
    if (!finding_repeat(key, 1)) {
        Finding *finding =
            finding_new(FINDING_INCOMPLETE, SEVERITY_WARNING,
                        MARK_SYMBOL " uses %s, which warpgrind cannot run", launch->kernel, what);
        finding_at_device(finding, "use", place, "the launch was abandoned here");
        finding_at_launch(finding, launch);
        finding_note(finding, "its results are missing, and the rest of it is unchecked");
        finding_send(finding, key, 1);
    }
    warp->block->order.muted = true;
}

const Insn *warp_refuse(Warp *warp, const Insn *insn, const char *what) {
    warp_report_unsupported(warp, insn, what);
    return warp_exit(warp, insn);
}

// The same for two moments only if the warp's threads are in the same state.
u64 warp_fingerprint(Warp *warp) {
    if (!warp->moved) return warp->fingerprint;
    u64 hash = hash_bytes(warp->stack.slots, warp->stack_used * sizeof(Slot));
    hash = hash_mix(hash, hash_bytes(warp->stack.predicates, warp->stack_used * sizeof(u32)));
    for (const Group *group = warp->groups; group < warp->groups + warp->group_count; group++)
        hash += hash_mix(hash_mix((uintptr_t)group->pc, (uintptr_t)group->context), group->lanes);
    warp->moved = false;
    return warp->fingerprint = hash;
}
