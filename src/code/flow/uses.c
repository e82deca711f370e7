#include "code/flow/uses.h"

// How much of the loaded value a later one still is.
typedef enum ValueForm {
    FORM_BITS,    // moved, masked or shifted
    FORM_COUNT,   // after integer arithmetic, as on the counters of a queue
    FORM_BLEND,   // after floating-point arithmetic, or mixed with others in memory
    FORM_VERDICT, // only the outcome of a comparison
    FORMS,
} ValueForm;

// One search.
typedef struct Pursuit {
    UseSearch *search;
    const KernelFlow *flow;
    const FlowStep *access;
    bool copies_only;
    ValueUses uses;
} Pursuit;

static void reach_results(Pursuit *pursuit, const FlowStep *step, ValueForm form) {
    UseSearch *search = pursuit->search;
    if (pursuit->copies_only && form != FORM_BITS) return;
    for (u32 i = 0; i < step->result_count; i++) {
        u32 value = step->results[i];
        if (search->reached[value] >> form & 1) continue;
        search->reached[value] |= 1U << form;
        VEC_PUSH(&search->pending, value * FORMS + form);
    }
}

// Whether the code from this step on leaves the loop before it makes another choice.
static bool runs_out_of(const KernelFlow *flow, const FlowLoop *loop, u32 at) {
    enum { FARTHEST = 32 };
    for (u32 steps = 0; steps < FARTHEST; steps++) {
        if (!loop_holds(loop, at)) return true;
        const FlowStep *step = &flow->steps.items[at];
        bool jumps = step->kind == FLOW_BRANCH || step->kind == FLOW_EXIT;
        if (jumps && step->guard) return false;
        if (step->kind == FLOW_EXIT) return true;
        at = jumps ? step->target : at + 1;
    }
    return false;
}

static void note_decision(Pursuit *pursuit, const FlowStep *step) {
    const KernelFlow *flow = pursuit->flow;
    ValueUses *uses = &pursuit->uses;
    u32 at = flow_position(flow, step);
    if (step->kind != FLOW_BRANCH && step->kind != FLOW_EXIT) return;
    VEC_EACH (loop, &flow->loops) {
        if (!loop_holds(loop, at) || !loop_holds(loop, flow_position(flow, pursuit->access)))
            continue;
        if (step->kind == FLOW_BRANCH && !runs_out_of(flow, loop, step->target) &&
            !runs_out_of(flow, loop, at + 1))
            continue;
        uses->loop = uses->polls ? MIN(uses->loop, loop->first) : loop->first;
        uses->polls = true;
    }
}

static bool works_on_floats(const FlowStep *step) {
    for (u32 i = 0; i < step->instruction->type_count; i++)
        if (ptx_type_is_float(step->instruction->types[i])) return true;
    return false;
}

// A test of a sign or of the top bits is compiled to an integer's comparison with a constant.
static bool looks_for_mark(const KernelFlow *flow, const FlowStep *comparison) {
    if (comparison->decoded->opcode == OPCODE_TESTP ||
        flow_has(comparison, "eq ne equ neu nan num"))
        return true;
    u32 variables = 0;
    for (u32 i = 0; i < comparison->source_count; i++)
        variables += !flow_value(flow, comparison->sources[i])->constant;
    return variables == 1 && !works_on_floats(comparison);
}

static void pass_computation(Pursuit *pursuit, const FlowStep *step, ValueForm form) {
    switch (step->decoded->opcode) {
    case OPCODE_SETP:
    case OPCODE_SET:
    case OPCODE_TESTP:
        pursuit->uses.decides = true;
        pursuit->uses.tests_own_bits |= form == FORM_BITS && looks_for_mark(pursuit->flow, step);
        if (form != FORM_BLEND) reach_results(pursuit, step, FORM_VERDICT);
        return;
    case OPCODE_MOV:
    case OPCODE_SELP:
    case OPCODE_SHFL:
    case OPCODE_ABS:
    case OPCODE_AND:
    case OPCODE_OR:
    case OPCODE_XOR:
    case OPCODE_NOT:
    case OPCODE_LOP3:
    case OPCODE_SHL:
    case OPCODE_SHR:
    case OPCODE_SHF:
    case OPCODE_BFE:
    case OPCODE_BFI:
    case OPCODE_PRMT:
    case OPCODE_CVT: reach_results(pursuit, step, form); return;
    default:
        reach_results(pursuit, step, MAX(form, works_on_floats(step) ? FORM_BLEND : FORM_COUNT));
    }
}

// A value in shared or local memory goes on to every load of that variable.
static void pass_store(Pursuit *pursuit, const FlowStep *store, ValueForm form) {
    const KernelFlow *flow = pursuit->flow;
    ValueUses *uses = &pursuit->uses;
    u64 roots = flow_roots(flow, store);
    bool passes_on = !(roots & ~(flow->shared_roots | ROOT_LOCAL)) &&
                     !(roots & flow_roots(flow, pursuit->access));
    if (form != FORM_VERDICT && flow_word(flow, store) == flow_word(flow, pursuit->access)) {
        VEC_PUSH(&uses->rewrites, flow_position(flow, store));
        uses->recomputes |= form != FORM_BITS;
    }
    if (!passes_on) {
        if (form != FORM_VERDICT) VEC_PUSH(&uses->outputs, flow_position(flow, store));
        return;
    }
    VEC_EACH (load, &flow->steps)
        if (flow_is_load(load) && flow_roots(flow, load) & roots)
            reach_results(pursuit, load, form == FORM_COUNT ? FORM_BLEND : form);
}

static void pass_atomic(Pursuit *pursuit, const FlowStep *atomic, u32 value, ValueForm form) {
    const KernelFlow *flow = pursuit->flow;
    ValueUses *uses = &pursuit->uses;
    const PtxOperand *expected = &atomic->instruction->operands[2];
    Combine combine = atomic->decoded->combine;
    u32 at = flow_position(flow, atomic);
    bool same_array = roots_may_meet(flow_roots(flow, atomic), flow_roots(flow, pursuit->access));
    if (combine == COMBINE_CAS) {
        VEC_PUSH(&uses->swaps, at);
        if (same_array && form == FORM_BITS && atomic->instruction->operand_count > 2 &&
            expected->kind == PTX_OPERAND_REG && atomic->first_register + expected->index == value)
            VEC_PUSH(&uses->guesses, at);
    }
    // A stale value does no harm to these three.
    if (!same_array || (combine != COMBINE_CAS && combine != COMBINE_MIN && combine != COMBINE_MAX))
        VEC_PUSH(&uses->outputs, at);
}

static void pass_step(Pursuit *pursuit, const FlowStep *step, u32 value, ValueForm form) {
    if (value == step->guard)
        note_decision(pursuit, step);
    else if (step->kind == FLOW_COPY)
        reach_results(pursuit, step, form);
    else if (flow_is_store(step) && value != step->address)
        pass_store(pursuit, step, form);
    else if (!flow_is_access(step) && step->result_count)
        pass_computation(pursuit, step, form);
    else if (form == FORM_VERDICT || step->decoded->class == CLASS_SLEEP)
        return;
    else if (flow_is_access(step) && step->decoded->combine)
        pass_atomic(pursuit, step, value, form);
    else
        VEC_PUSH(&pursuit->uses.outputs, flow_position(pursuit->flow, step));
}

ValueUses uses_find(UseSearch *search, const FlowStep *access, bool copies_only) {
    const KernelFlow *flow = search->flow;
    Pursuit pursuit = {search, flow, access, copies_only, {0}};
    if (!search->reached) search->reached = xalloc(flow->values.count);
    reach_results(&pursuit, access, FORM_BITS);
    for (size_t i = 0; i < search->pending.count; i++) {
        u32 value = search->pending.items[i] / FORMS, form = search->pending.items[i] % FORMS;
        VEC_EACH (reader, &flow_value(flow, value)->readers)
            pass_step(&pursuit, &flow->steps.items[*reader], value, form);
    }
    VEC_EACH (each, &search->pending) search->reached[*each / FORMS] = 0;
    search->pending.count = 0;
    return pursuit.uses;
}

void value_uses_free(ValueUses *uses) {
    VEC_FREE(&uses->outputs);
    VEC_FREE(&uses->swaps);
    VEC_FREE(&uses->guesses);
    VEC_FREE(&uses->rewrites);
}

void use_search_free(UseSearch *search) {
    free(search->reached);
    VEC_FREE(&search->pending);
}
