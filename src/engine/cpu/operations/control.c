// Where a warp's lanes go next.
#include "engine/cpu/operations/control.h"

#include "base/text.h"
#include "check/perf/cost.h"
#include "check/words.h"
#include "engine/cpu/access/site_cache.h"
#include "engine/cpu/access/taint.h"
#include "engine/cpu/operations/builtin.h"
#include "engine/cpu/schedule/warp.h"
#include "finding/coverage_file.h"

#include <string.h>

static inline const Insn *jump(Warp *warp, const Insn *insn) {
    const Insn *target = insn->detail;
    if (target <= insn && UNLIKELY(--warp->lanes.fuel <= 0)) return warp_yield(warp, target);
    return target > insn ? lanes_go(&warp->lanes, target) : target;
}

// The lanes with the lower instruction go on, and the others wait for them.
static const Insn *diverge(Warp *warp, const Insn *insn, u32 taken) {
    const Insn *target = insn->detail;
    bool backward = target <= insn;
    u32 waiting = backward ? warp->lanes.active & ~taken : taken;
    const Insn *at = backward ? insn + 1 : target;
    warp_park(warp, at, waiting, GROUP_READY);
    warp->lanes.active &= ~waiting;
    warp->stop = UNLIKELY(warp->run->seeded) ? 0 : MIN(warp->stop, (uintptr_t)at);

    return backward ? jump(warp, insn) : insn + 1;
}

static inline const Insn *branch(Lanes *lanes, const Insn *insn, u32 truth) {
    u32 taken = truth & lanes->active;
    if (!taken) return lanes_go(lanes, insn + 1);
    return taken == lanes->active ? jump(warp_of(lanes), insn)
                                  : diverge(warp_of(lanes), insn, taken);
}

static const Insn *run_branch(Lanes *lanes, const Insn *insn) { return jump(warp_of(lanes), insn); }

static const Insn *run_branch_if(Lanes *lanes, const Insn *insn) {
    return branch(lanes, insn, lanes_predicate(lanes, insn->arg[0]));
}

static const Insn *run_branch_unless(Lanes *lanes, const Insn *insn) {
    return branch(lanes, insn, ~lanes_predicate(lanes, insn->arg[0]));
}

bool control_only_branches(const Insn *insn) {
    return insn->run == run_branch || insn->run == run_branch_if || insn->run == run_branch_unless;
}

static const Insn *run_counted_branch(Lanes *lanes, const Insn *insn) {
    u32 truth = lanes_predicate(lanes, insn->arg[0]) ^ (insn->op == OP_BRANCH_IF ? 0 : ALL_LANES);
    Warp *warp = warp_of(lanes);
    if (warp->run->observers.count)
        cost_branch(&warp->worker->branch_costs, &warp->run->launch->info, warp_place(warp, insn),
                    lanes->active, truth & lanes->active);
    return branch(lanes, insn, truth);
}

static void copy_lanes(u32 *to, const u32 *from, u32 lanes) {
    if (lanes == ALL_LANES)
        memcpy(to, from, sizeof(Slot));
    else
        FOR_EACH_LANE (lane, lanes) to[lane] = from[lane];
}

// Moves words from the running frame into another, which is the running one afterwards.
static void pass(Warp *warp, const Operand *sources, const CallContext *to, const Operand *results,
                 u32 count) {
    const CallContext *from = warp->context;
    for (u32 i = 0; i < count; i++) {
        copy_lanes(warp->stack.slots[to->base + operand_slot(results[i])],
                   lanes_source(&warp->lanes, sources[i]), warp->lanes.active);
        if (!warp->tainted) continue;
        Taint taint;
        taint_get(warp, sources[i], &taint);
        warp_enter(warp, to);
        taint_put(warp, results[i], &taint);
        warp_enter(warp, from);
    }
    warp_enter(warp, to);
    warp->stop = warp->group_count ? 0 : UINTPTR_MAX;
}

// Leaves running only the lanes that call the same function as the first.
static const PtxFunction *indirect_callee(Warp *warp, const Insn *insn) {
    const Operand *address = sources_of(insn) + insn->source_count - 2;
    taint_use(warp, insn, address[0], USE_ADDRESS);
    taint_use(warp, insn, address[1], USE_ADDRESS);
    const u32 *low = lanes_source(&warp->lanes, address[0]);
    const u32 *high = lanes_source(&warp->lanes, address[1]);
    u32 first = lowest_bit(warp->lanes.active), others = 0;
    FOR_EACH_LANE (lane, warp->lanes.active)
        others |= (u32)(low[lane] != low[first] || high[lane] != high[first]) << lane;
    if (others) warp_park(warp, insn, others, GROUP_READY);
    warp->lanes.active &= ~others;
    const Kernel *kernel = warp->run->launch->kernel;
    const PtxFunction *callee =
        module_function_at(kernel->module, (u64)high[first] << 32 | low[first]);
    return callee && callee->has_body && !callee->is_kernel ? callee : NULL;
}

// The lanes go on, so that the report can say how much stack they need in all.
static COLD void note_deep_call(Warp *warp, const CallContext *context) {
    Run *run = warp->run;
    if (!warp_checks(warp, CHECK_MEMORY) ||
        context->stack.likely <= __atomic_load_n(&run->deepest_bytes, __ATOMIC_RELAXED))
        return;
    pthread_mutex_lock(&run->lock);
    if (context->stack.likely > run->deepest_bytes) {
        __atomic_store_n(&run->deepest_bytes, context->stack.likely, __ATOMIC_RELAXED);
        run->deepest =
            (DeepCall){.launch = &run->launch->info,
                       .place = warp_place(warp, context->call),
                       .function = context->code->function->name,
                       .block = warp->block->index,
                       .thread = warp->index * WARP_SIZE + lowest_bit(warp->lanes.active),
                       .depth = context->depth,
                       .use = context->stack,
                       .limit = run->launch->stack_limit};
    }
    pthread_mutex_unlock(&run->lock);
}

static const Insn *run_call(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    const PtxFunction *callee = insn->detail ? insn->detail : indirect_callee(warp, insn);
    if (!callee) return builtin_bad_call(warp, insn);
    const CallContext *context = context_call(warp->run->prepared, warp->context, insn, callee);
    if (!context) return warp_refuse(warp, insn, "calls so deep, or recursion so wide");
    if (UNLIKELY(context->unsized) && context->stack.likely > warp->run->launch->stack_limit)
        note_deep_call(warp, context);
    const Insn *enter = context->code->insns;
    warp_open_frame(warp, context, lanes->active);
    warp_enter(warp, warp->context); // the stack may have moved
    pass(warp, sources_of(insn), context, enter->arg, MIN(enter->result_count, insn->source_count));
    return enter + 1;
}

static const Insn *run_return(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    const CallContext *context = warp->context;
    const Insn *call = context->call;
    pass(warp, sources_of(insn), context->parent, call->arg,
         MIN(call->result_count, insn->source_count));
    for (u32 i = 0; warp->tainted && i < context->code->register_slots; i++)
        warp->stack.undefined[context->base + i] &= ~lanes->active;
    return call + 1;
}

static const Insn *run_exit(Lanes *lanes, const Insn *insn) {
    return warp_exit(warp_of(lanes), insn);
}

static const Insn *run_unsupported(Lanes *lanes, const Insn *insn) {
    return warp_refuse(warp_of(lanes), insn, insn->detail);
}

static const Insn *run_sleep(Lanes *lanes, const Insn *insn) {
    warp_doze(warp_of(lanes));
    return insn + 1;
}

// A launch that is filtered out is not checked, so it covers nothing. Under --blocks, an undefined
// condition may be one that the blocks which were left out would have computed.
static const Insn *run_count_lanes(Lanes *lanes, const Insn *insn) {
    const Warp *warp = warp_of(lanes);
    if (warp->run->launch->filtered) return insn + 1;
    _Atomic u64 *counter =
        (_Atomic u64 *)insn->detail + (size_t)(warp->worker->index % COVERAGE_SHARDS) * insn->mode;
    u32 counted = lanes->active, truth = ALL_LANES;
    if (insn->source_count) truth = lanes_predicate(lanes, insn->arg[0]);
    if (insn->source_count && warp->tainted && settings()->blocks)
        counted &= ~taint_lanes(warp, insn->arg[0]);
    if (counted & truth) counter[0] += count_bits(counted & truth);
    if (counted & ~truth) counter[1] += count_bits(counted & ~truth);
    return lanes_go(lanes, insn + 1);
}

static const Insn *run_await_primary(Lanes *lanes, const Insn *insn) {
    warp_waits_for_primary(warp_of(lanes));
    return insn + 1;
}

static const Insn *run_predicate(Lanes *lanes, const Insn *insn) {
    u32 value = insn->source_count ? lanes_predicate(lanes, insn->arg[1]) : insn->mode;
    lanes_set_predicate(lanes, insn->arg[0], insn->op == OP_PREDICATE_NOT ? ~value : value);
    return lanes_go(lanes, insn + 1);
}

static void fill(Lanes *lanes, Operand result, u32 value) {
    Slot words;
    FOR_ALL_LANES (lane) words[lane] = value;
    copy_lanes(lanes_result(lanes, result), words, lanes->active);
}

static const Insn *run_local_window(Lanes *lanes, const Insn *insn) {
    fill(lanes, insn->arg[0], WINDOW_LOCAL | (warp_of(lanes)->context->first_object + insn->mode));
    return insn + 1;
}

COLD void report_unmodelled(Warp *warp, const Insn *insn, const Unmodelled *unmodelled) {
    const LaunchInfo *launch = &warp->run->launch->info;
    const Place *place = warp_place(warp, insn);
    u64 key = hash_place(hash_text(unmodelled->what), place);
    if (finding_repeat(key, 1)) return;
    Finding *finding = finding_new(FINDING_INCOMPLETE, SEVERITY_WARNING,
                                   MARK_SYMBOL " uses %s, which warpgrind does not model",
                                   launch->kernel, unmodelled->what);
    finding_at_device(finding, "use", place, "the launch went on from here");
    finding_at_launch(finding, launch);
    finding_note(finding, "%s", unmodelled->why);
    finding_send(finding, key, 1);
}

static const Insn *run_unknown_value(Lanes *lanes, const Insn *insn) {
    report_unmodelled(warp_of(lanes), insn, insn->detail);
    fill(lanes, insn->arg[0], 0);
    return insn + 1;
}

static const Insn *run_active_mask(Lanes *lanes, const Insn *insn) {
    fill(lanes, insn->arg[0], lanes->active);
    return insn + 1;
}

// Time is made up, so that runs repeat. It speeds up as it is read, so that a delay loop ends soon.
static const Insn *run_clock(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    u64 reads = ++warp->clock_reads, cycles = (warp->run->serial << 20) + reads * (64 + reads);
    fill(lanes, insn->arg[0], (u32)cycles);
    fill(lanes, insn->arg[1], (u32)(cycles >> 32));
    return insn + 1;
}

static const Insn *run_move(Lanes *lanes, const Insn *insn) {
    if (insn->arg[0] != insn->arg[1])
        copy_lanes(lanes_result(lanes, insn->arg[0]), lanes_source(lanes, insn->arg[1]),
                   lanes->active);
    return insn + 1;
}

void control_handlers(Handler *table) {
    table[OP_MOVE] = run_move;
    table[OP_PREDICATE_CONSTANT] = run_predicate;
    table[OP_PREDICATE_MOVE] = table[OP_PREDICATE_NOT] = run_predicate;
    table[OP_LOCAL_WINDOW] = run_local_window;
    table[OP_ACTIVE_MASK] = run_active_mask;
    table[OP_CLOCK] = run_clock;
    table[OP_UNDEFINED] = run_undefined;
    table[OP_BRANCH] = run_branch;
    table[OP_BRANCH_IF] = settings()->perf ? run_counted_branch : run_branch_if;
    table[OP_BRANCH_UNLESS] = settings()->perf ? run_counted_branch : run_branch_unless;
    table[OP_CALL] = run_call;
    table[OP_RETURN] = run_return;
    table[OP_EXIT] = run_exit;
    table[OP_UNSUPPORTED] = run_unsupported;
    table[OP_UNKNOWN_VALUE] = run_unknown_value;
    table[OP_AWAIT_PRIMARY] = run_await_primary;
    table[OP_COUNT_LANES] = run_count_lanes;
    table[OP_SLEEP] = run_sleep;
}
