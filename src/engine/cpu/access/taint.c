// Carries undefined bits through each operation by its DefinednessRule. Bad results travel as
// undefined bits do, and the kind of each Origin tells them apart.
#include "engine/cpu/access/taint.h"

#include "check/numeric/report.h"
#include "engine/cpu/access/bad_results.h"
#include "engine/cpu/access/scans.h"
#include "engine/cpu/access/substitute.h"
#include "engine/cpu/access/transfer.h"
#include "engine/cpu/schedule/sample.h"

#include <string.h>

enum { STEPS_BETWEEN_LOOKS = 128 };

static TaintFollow *follow_quickly;

void taint_set_up(TaintFollow *fast) { follow_quickly = fast; }

void stack_need_bits(WarpStack *stack) {
    if (stack->bits) return;
    stack->bits = xalloc_aligned(stack->capacity * sizeof(Slot));
    stack->origins = xalloc_aligned(stack->capacity * sizeof(Slot));
}

static u32 stack_slot(const Warp *warp, Operand operand) {
    return warp->context->base + operand_slot(operand);
}

void taint_get(const Warp *warp, Operand operand, Taint *taint) {
    if (!(taint->lanes = taint_lanes(warp, operand))) return;
    memcpy(taint->bits, warp->stack.bits[stack_slot(warp, operand)], sizeof(Slot));
    memcpy(taint->origins, warp->stack.origins[stack_slot(warp, operand)], sizeof(Slot));
}

void taint_put(Warp *warp, Operand result, const Taint *taint) {
    u32 lanes = taint->lanes & warp->lanes.active, slot = stack_slot(warp, result);
    taint_clear(warp, result);
    if (!lanes) return;
    if (!warp->tainted) warp->stop = 0;
    warp->tainted = true;
    stack_need_bits(&warp->stack);
    warp->stack.undefined[slot] |= lanes;
    if (lanes == ALL_LANES) {
        memcpy(warp->stack.bits[slot], taint->bits, sizeof(Slot));
        memcpy(warp->stack.origins[slot], taint->origins, sizeof(Slot));
        return;
    }
    FOR_EACH_LANE (lane, lanes) {
        warp->stack.bits[slot][lane] = taint->bits[lane];
        warp->stack.origins[slot][lane] = taint->origins[lane];
    }
}

Origin taint_origin(const Warp *warp, const Place *place, u32 lane, FirstRead read) {
    if (read.allocation && read.allocation->excused) return ORIGIN_SUBSTITUTE;
    read.place = context_place(warp->context, place);
    read.block = warp->block->index;
    read.thread = warp->index * WARP_SIZE + lane;
    read.launch = &warp->run->launch->info;
    return origin_of_read(&read);
}

void taint_report_origin(Warp *warp, const Place *place, Origin origin, UndefinedUse use,
                         u32 lanes) {
    if (origin == ORIGIN_LEFT_OUT && use != USE_PRINT && use != USE_HOST_RESULT)
        sample_lose_cluster(warp);
    if (origin == ORIGIN_SUBSTITUTE) {
        if (use != USE_PRINT) warp_mislead(warp, lanes);
        return;
    }
    if (origin == ORIGIN_LEFT_OUT || warp->block->order.muted) return;
    (origin_kind(origin) ? numeric_report_use
                         : origin_report_use)(origin, use, context_place(warp->context, place),
                                              &warp->run->launch->info, count_bits(lanes));
}

void taint_report(Warp *warp, const Insn *insn, Operand operand, UndefinedUse use) {
    u32 lanes = taint_lanes(warp, operand);
    if (!lanes) return;
    const u32 *origins = warp->stack.origins[stack_slot(warp, operand)];
    u32 substitutes = substitute_lanes(warp, operand);
    while (lanes) {
        u32 origin = origins[lowest_bit(lanes)], alike = 0;
        FOR_EACH_LANE (lane, lanes) alike |= (u32)(origins[lane] == origin) << lane;
        taint_report_origin(warp, insn->place, origin, use, alike);
        lanes &= ~alike;
    }
    taint_clear(warp, operand);
    warp->undefined[operand_slot(operand)] |= substitutes;
}

const Insn *run_undefined(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    Taint taint = {.lanes = warp->run->reads_defined ? ALL_LANES : 0};
    if (taint.lanes) {
        Origin origin = taint_origin(warp, insn->place, lowest_bit(lanes->active),
                                     (FirstRead){.storage = STORAGE_REGISTER});
        FOR_ALL_LANES (lane) taint.bits[lane] = UINT32_MAX, taint.origins[lane] = origin;
    }
    for (u32 i = 0; i < insn->result_count; i++) {
        lanes_set_predicate(lanes, insn->arg[i], 0);
        FOR_EACH_LANE (lane, lanes->active) lanes_result(lanes, insn->arg[i])[lane] = 0;
        taint_put(warp, insn->arg[i], &taint);
    }
    return insn + 1;
}

// An operation's operands as plain words, a predicate being 0 or 1.
typedef struct Flow {
    _Alignas(SLOT_BYTES) Slot values[MOST_TAINT_SOURCES];
    Slot bits[MOST_TAINT_SOURCES]; // 0 where defined
    Slot results[MOST_TAINT_RESULTS];
    u32 lanes[MOST_TAINT_SOURCES], any;
    u32 computed; // lanes whose result is more than a move of the undefined bits
} Flow;

static void gather_values(const Warp *warp, const Insn *insn, Flow *flow) {
    for (u32 i = 0; i < insn->source_count; i++) {
        Operand source = sources_of(insn)[i];
        if (operand_is_predicate(source))
            FOR_ALL_LANES (lane)
                flow->values[i][lane] = lanes_predicate(&warp->lanes, source) >> lane & 1;
        else
            memcpy(flow->values[i], lanes_source(&warp->lanes, source), sizeof(Slot));
    }
}

// Takes the undefined bits of one kind. Returns a bit for each kind that the sources have.
static u32 gather_bits(const Warp *warp, const Insn *insn, OriginKind kind, Flow *flow,
                       Slot origins) {
    u32 kinds = 0;
    flow->any = 0;
    for (u32 i = insn->source_count; i-- > 0;) {
        Operand source = sources_of(insn)[i];
        u32 lanes = taint_lanes(warp, source) & lanes_that_read(warp, insn, i);
        u32 kept = operand_is_predicate(source) ? 1 : UINT32_MAX, slot = stack_slot(warp, source);
        memset(flow->bits[i], 0, sizeof(Slot));
        FOR_EACH_LANE (lane, lanes) {
            Origin origin = warp->stack.origins[slot][lane];
            kinds |= 1U << origin_kind(origin);
            if (origin_kind(origin) != kind) {
                lanes &= ~(1U << lane);
                continue;
            }
            flow->bits[i][lane] = warp->stack.bits[slot][lane] & kept;
            origins[lane] = origin;
        }
        flow->any |= flow->lanes[i] = lanes;
    }
    return kinds;
}

static void spoil(Flow *flow, u32 lanes) {
    FOR_EACH_LANE (lane, lanes) flow->results[0][lane] = flow->results[1][lane] = UINT32_MAX;
    flow->computed |= lanes;
}

static void flow_bits(const Warp *warp, const Insn *insn, Flow *flow) {
    Operand args[MOST_TAINT_RESULTS + MOST_TAINT_SOURCES];
    u32 predicates[MOST_TAINT_SOURCES], steered = 0, data = op_info[insn->op].data;
    Lanes lanes = {.predicates = predicates, .active = warp->lanes.active};
    lanes_set_bank(&lanes, BANK_FRAME, flow->results);
    lanes_set_bank(&lanes, BANK_SCRATCH, flow->bits);
    lanes_set_bank(&lanes, BANK_CONSTANT, flow->values);
    for (u32 i = 0; i < insn->result_count; i++) args[i] = operand_at(BANK_FRAME, i);
    for (u32 i = 0; i < insn->source_count; i++) {
        Operand source = sources_of(insn)[i], *arg = &args[insn->result_count + i];
        *arg = operand_at(i < data ? BANK_SCRATCH : BANK_CONSTANT, i);
        if (i >= data) steered |= flow->lanes[i];
        if (!operand_is_predicate(source)) continue;
        *arg = operand_at(BANK_FRAME, i) | OPERAND_PREDICATE;
        predicates[i] = lanes_predicate(&warp->lanes, source);
    }
    Insn on_shadows = *insn;
    on_shadows.arg = args;
    insn->run(&lanes, &on_shadows);
    spoil(flow, steered);
}

static u64 flow_lane(const Insn *insn, const Flow *flow, DefinednessRule rule, u32 lane) {
    u32 width = taint_operand_words(insn);
    u64 a = operand_of(flow->values, 0, width, lane), x = operand_of(flow->bits, 0, width, lane);
    if (insn->source_count == width) return x;
    u64 b = operand_of(flow->values, 1, width, lane), y = operand_of(flow->bits, 1, width, lane);
    switch (rule) {
    case RULE_AND: return (x | y) & (a | x) & (b | y);
    case RULE_OR: return (x | y) & (~a | x) & (~b | y);
    case RULE_ADD: return (x | y) | -(x | y);
    case RULE_EQUAL: return !((a ^ b) & ~(x | y));
    case RULE_MUL:
        for (u32 i = 2 * width; i < insn->source_count; i++)
            if (flow->bits[i][lane]) return UINT64_MAX;
        return (a | x) && (b | y) ? UINT64_MAX : 0;
    default: return x | y;
    }
}

// Adds to the results' taints the undefined bits of one kind, in the lanes that have none yet.
// Returns a bit for each kind that the sources have.
static u32 follow(const Warp *warp, const Insn *insn, OriginKind kind, Flow *flow, Taint *results) {
    Slot origins;
    DefinednessRule rule = op_info[insn->op].rule;
    u32 kinds = gather_bits(warp, insn, kind, flow, origins);
    if (!flow->any) return kinds;
    flow->computed = 0;
    if (rule == RULE_ANY) {
        spoil(flow, flow->any);
    } else if (rule == RULE_BITS) {
        flow_bits(warp, insn, flow);
    } else {
        if (rule != RULE_AND && rule != RULE_OR) flow->computed = flow->any;
        FOR_EACH_LANE (lane, flow->any) {
            u64 bits = flow_lane(insn, flow, rule, lane);
            flow->results[0][lane] = (u32)bits;
            flow->results[1][lane] = (u32)(bits >> 32);
        }
    }
    FOR_EACH_LANE (lane, flow->computed) origins[lane] |= ORIGIN_COMPUTED;
    for (u32 i = 0; i < insn->result_count; i++) {
        u32 kept = operand_is_predicate(insn->arg[i]) ? 1 : UINT32_MAX, added = 0;
        FOR_EACH_LANE (lane, flow->any & ~results[i].lanes) {
            added |= (u32)((results[i].bits[lane] = flow->results[i][lane] & kept) != 0) << lane;
            results[i].origins[lane] = origins[lane];
        }
        results[i].lanes |= added;
    }
    return kinds;
}

// A NaN or an infinity also survives being moved, packed, or given another sign.
static void follow_not_finite(const Warp *warp, const Insn *insn, Flow *flow, Taint *results) {
    DefinednessRule rule = op_info[insn->op].rule;
    if ((rule != RULE_BITS && rule != RULE_AND && rule != RULE_OR && rule != RULE_XOR) ||
        operand_is_predicate(insn->arg[0]))
        return;
    u32 before[MOST_TAINT_RESULTS] = {results[0].lanes, results[1].lanes};
    follow(warp, insn, ORIGIN_NOT_FINITE, flow, results);
    for (u32 i = 0; i < insn->result_count; i++) {
        const u32 *words = lanes_result(&warp->lanes, insn->arg[i]);
        FOR_EACH_LANE (lane, results[i].lanes & ~before[i])
            if (!(results[i].bits[lane] = marks_borne_out(results[i].bits[lane], words[lane])))
                results[i].lanes &= ~(1U << lane);
    }
}

// Those in which the first result is undefined for a graver reason than a shift.
static u32 lanes_not_shifted(const Taint *result) {
    u32 lanes = 0;
    FOR_EACH_LANE (lane, result->lanes)
        lanes |= (u32)(origin_kind(result->origins[lane]) != ORIGIN_SHIFT) << lane;
    return lanes;
}

// Running it leaves the sources' taints as they were, and `flow` keeps their values.
static __attribute__((noinline)) const Insn *propagate(Warp *warp, const Insn *insn) {
    Flow flow;
    Formula formula;
    Taint results[MOST_TAINT_RESULTS];
    results[0].lanes = results[1].lanes = 0;
    gather_values(warp, insn, &flow);
    u32 kinds = follow(warp, insn, ORIGIN_UNWRITTEN, &flow, results);
    if (kinds & 1 << ORIGIN_QUOTIENT) follow(warp, insn, ORIGIN_QUOTIENT, &flow, results);
    if (kinds & 1 << ORIGIN_SHIFT) follow(warp, insn, ORIGIN_SHIFT, &flow, results);
    if (kinds == 1 << ORIGIN_UNWRITTEN && scan_may_end(warp, insn)) {
        u32 cancelled = scan_cancelled_lanes(warp, insn, flow.values);
        for (u32 i = 0; i < insn->result_count; i++) results[i].lanes &= ~cancelled;
    }
    u32 undefined = kinds & 1 << ORIGIN_SHIFT ? lanes_not_shifted(results) : results[0].lanes;
    taint_run_unwatched(&warp->lanes, insn);
    if (kinds & 1 << ORIGIN_NOT_FINITE) follow_not_finite(warp, insn, &flow, results);
    bad_results_keep_bfloat(warp, insn, flow.values, results);
    if (formula_of(insn, &formula))
        bad_results_judge(warp, insn, &formula, flow.values, undefined, results);
    for (u32 i = 0; i < insn->result_count; i++) taint_put(warp, insn->arg[i], &results[i]);
    return insn + 1; // even if it could decide the branch, which must see the undefined bits
}

const Insn *taint_watch(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    Formula formula;
    if (formula_of(insn, &formula) && result_wanted(formula.kind, warp_place(warp, insn)))
        return follow_quickly && follow_quickly(warp, insn) ? insn + 1 : propagate(warp, insn);
    taint_run_unwatched(lanes, insn);
    return insn + 1;
}

// A shift past the width gives a GPU a sure result, which is not followed into memory.
static const Insn *access_tainted(Warp *warp, const Insn *insn) {
    for (u32 i = 2; i < insn->source_count; i++) {
        Operand source = sources_of(insn)[i];
        u32 slot = stack_slot(warp, source), shifted = 0;
        FOR_EACH_LANE (lane, taint_lanes(warp, source))
            shifted |= (u32)(origin_kind(warp->stack.origins[slot][lane]) == ORIGIN_SHIFT) << lane;
        if (!shifted) continue;
        taint_report_origin(warp, insn->place, warp->stack.origins[slot][lowest_bit(shifted)],
                            USE_STORE, shifted);
        warp->stack.undefined[slot] &= ~shifted;
    }
    return run_access(&warp->lanes, insn);
}

static inline const Insn *step(Warp *warp, const Insn *insn) {
    u32 op = insn->op, undefined = 0;
    bool accesses = op_is_access(op);
    if (op == OP_BRANCH_IF || op == OP_BRANCH_UNLESS) {
        if (taint_lanes(warp, insn->arg[0])) taint_report(warp, insn, insn->arg[0], USE_BRANCH);
        if (UNLIKELY(warp->block->cluster->lost)) return insn;
    } else if (accesses || op_info[op].rule != RULE_HANDLER) {
        for (u32 i = 0; i < insn->source_count; i++)
            undefined |= taint_lanes(warp, sources_of(insn)[i]);
        if (undefined && accesses) return access_tainted(warp, insn);
        if (undefined && scan_may_end(warp, insn)) return propagate(warp, insn);
        if (undefined)
            return follow_quickly && follow_quickly(warp, insn) ? insn + 1 : propagate(warp, insn);
        for (u32 i = 0; i < insn->result_count; i++) taint_clear(warp, insn->arg[i]);
    }
    return insn->run(&warp->lanes, insn);
}

static bool holds_undefined(const Warp *warp) {
    u32 lanes = 0;
    for (u32 i = 0; i < warp->stack_used; i++) lanes |= warp->stack.undefined[i];
    return lanes;
}

const Insn *taint_run(Warp *warp, const Insn *pc, u32 *budget) {
    u32 most = MIN(*budget, STEPS_BETWEEN_LOOKS + warp->stack_used), steps = 0;
    warp->lanes.reach = 0;
    for (; steps < most && (uintptr_t)pc < warp->stop && !warp->block->cluster->lost; steps++)
        pc = step(warp, pc);
    if (*budget != UINT32_MAX) *budget -= steps;
    // A debugger takes each PTX instruction to run in one piece.
    if (UNLIKELY(!*budget) && settings()->debugging)
        while ((uintptr_t)pc < warp->stop && pc->op != OP_POINT && !warp->block->cluster->lost)
            pc = step(warp, pc);
    if (steps == most && warp->tainted) warp->tainted = holds_undefined(warp);
    return pc;
}
