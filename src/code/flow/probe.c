// Runs the thread's integer arithmetic. Whatever comes from memory is unknown, and loops are cut
// short. It runs twice, taking every branch on an unknown value and then none, and keeps the stores
// that both runs make.
#include "code/flow/probe.h"

#include "code/decode/special.h"
#include "code/flow/flow.h"

#include <string.h>

enum { MOST_STORES = 32, ROUNDS_OF_A_LOOP = 2 };

typedef struct ProbeValue {
    u64 bits;
    bool known;
} ProbeValue;

typedef struct ProbeRun {
    const Probe *probe;
    const KernelFlow *flow;
    ProbeValue *values;
    u8 *rounds; // by step: how often it has branched back
} ProbeRun;

static u64 extended(u64 bits, PtxType type) {
    u32 spare = 64 - MIN(MAX(ptx_type_bits(type), 1), 64);
    return ptx_type_is_signed(type) ? (u64)((i64)(bits << spare) >> spare) : bits << spare >> spare;
}

static ProbeValue special_value(const Probe *probe, const char *name) {
    u32 axis;
    Special special = decode_special(name, &axis);
    if (!probe->grid && (special == SPECIAL_CTAID || special == SPECIAL_NCTAID))
        return (ProbeValue){0};
    switch (special) {
    case SPECIAL_TID: return (ProbeValue){probe->thread_at[axis], true};
    case SPECIAL_NTID: return (ProbeValue){probe->block[axis], true};
    case SPECIAL_CTAID: return (ProbeValue){probe->block_at[axis], true};
    case SPECIAL_NCTAID: return (ProbeValue){probe->grid[axis], true};
    case SPECIAL_LANEID:
        return (ProbeValue){(probe->thread_at[0] + probe->thread_at[1] * probe->block[0]) % 32,
                            probe->block[2] == 1};
    default: return (ProbeValue){0};
    }
}

static ProbeValue operand_value(const ProbeRun *run, const FlowStep *step,
                                const PtxOperand *operand) {
    if (operand->kind == PTX_OPERAND_SPECIAL) return special_value(run->probe, operand->name);
    if (operand->kind != PTX_OPERAND_REG)
        return (ProbeValue){operand->value, operand->kind == PTX_OPERAND_INT};
    ProbeValue value = run->values[step->first_register + operand->index];
    value.bits ^= operand->negated;
    return value;
}

static ProbeValue copied_value(const ProbeRun *run, const FlowStep *step) {
    if (step->stored) return operand_value(run, step, step->stored);
    ProbeValue value = run->values[step->sources[0]];
    PtxType type = step->instruction->types[0];
    u32 parameter = flow_value(run->flow, step->sources[0])->parameter;
    u32 size = MIN(ptx_type_bits(type) / 8, sizeof value.bits);
    if (run->probe->params && parameter &&
        parameter - 1 + size <= run->probe->kernel->param_bytes) {
        memcpy(&value.bits, run->probe->params + parameter - 1, size);
        value.known = true;
    }
    value.bits = extended(value.bits, type);
    return value;
}

static bool is_less(u64 a, u64 b, PtxType type) {
    return ptx_type_is_signed(type) ? (i64)a < (i64)b : a < b;
}

static bool compare(const FlowStep *step, u64 a, u64 b, PtxType type) {
    if (a == b) return flow_has(step, "eq le ge ls hs");
    return flow_has(step, is_less(a, b, type) ? "ne lt le lo ls" : "ne gt ge hi hs");
}

static ProbeValue divide(Opcode opcode, u64 a, u64 b, PtxType type) {
    if ((i64)b <= 0) return (ProbeValue){0};
    u64 quotient = ptx_type_is_signed(type) ? (u64)((i64)a / (i64)b) : a / b;
    return (ProbeValue){opcode == OPCODE_DIV ? quotient : a - quotient * b, true};
}

// `a` and `b` are extended from the type, and `c` is as its register has it.
static ProbeValue compute(const FlowStep *step, u64 a, u64 b, u64 c, PtxType type) {
    u32 width = ptx_type_bits(type);
    u64 bits;
    switch (step->decoded->opcode) {
    case OPCODE_MOV:
    case OPCODE_CVT:
    case OPCODE_CVTA:
    case OPCODE_CVTA_TO: bits = a; break;
    case OPCODE_ADD: bits = a + b; break;
    case OPCODE_SUB: bits = a - b; break;
    case OPCODE_NEG: bits = -a; break;
    case OPCODE_MUL:
    case OPCODE_MUL24:
    case OPCODE_MAD:
    case OPCODE_MAD24:
        if (!flow_has(step, "hi")) return (ProbeValue){a * b + c, true};
        if (step->decoded->opcode != OPCODE_MUL || width > 32) return (ProbeValue){0};
        bits = a * b >> width;
        break;
    case OPCODE_DIV:
    case OPCODE_REM: return divide(step->decoded->opcode, a, b, type);
    case OPCODE_MIN: bits = is_less(a, b, type) ? a : b; break;
    case OPCODE_MAX: bits = is_less(a, b, type) ? b : a; break;
    case OPCODE_AND: bits = a & b; break;
    case OPCODE_OR: bits = a | b; break;
    case OPCODE_XOR: bits = a ^ b; break;
    case OPCODE_NOT: bits = ~a; break;
    case OPCODE_SHL: return (ProbeValue){a << b % 64, b < width};
    case OPCODE_SHR:
        return (ProbeValue){ptx_type_is_signed(type) ? (u64)((i64)a >> b % 64) : a >> b % 64,
                            b < width};
    case OPCODE_SELP: bits = c & 1 ? a : b; break;
    case OPCODE_SETP: return (ProbeValue){compare(step, a, b, type), !flow_has(step, "and or xor")};
    default: return (ProbeValue){0};
    }
    return (ProbeValue){bits, true};
}

static ProbeValue result_of(const ProbeRun *run, const FlowStep *step) {
    const PtxInstruction *instruction = step->instruction;
    if (step->kind == FLOW_COPY) return copied_value(run, step);
    ProbeValue in[] = {{0, true}, {0, true}, {0, true}};
    bool known = step->result_count == 1 && instruction->type_count &&
                 instruction->operand_count <= 1 + COUNT_OF(in) && !flow_has(step, "sat");
    for (u32 i = 0; i < instruction->type_count; i++)
        known &= !ptx_type_is_float(instruction->types[i]);
    if (!known) return (ProbeValue){0};
    for (u32 i = 1; i < instruction->operand_count; i++)
        known &= (in[i - 1] = operand_value(run, step, &instruction->operands[i])).known;
    PtxType type = instruction->types[instruction->type_count - 1];
    ProbeValue result =
        compute(step, extended(in[0].bits, type), extended(in[1].bits, type), in[2].bits, type);
    result.known &= known;
    return result;
}

static void note_store(const ProbeRun *run, const FlowStep *step, ProbedStores *stores) {
    ProbeValue address = run->values[step->address];
    PtxSpace space = step->decoded->space;
    if (address.known && (space == PTX_GLOBAL || space == PTX_GENERIC))
        VEC_PUSH(stores, (ProbedStore){step->instruction, address.bits + (u64)step->offset});
}

static void run_thread(const Probe *probe, bool takes_unknown, ProbedStores *stores) {
    const KernelFlow *flow = flow_of(probe->kernel);
    ProbeRun run = {probe, flow, xalloc(flow->values.count * sizeof(ProbeValue)),
                    xalloc(flow->steps.count + 1)};
    for (u32 at = 0; at < flow->steps.count && stores->count < MOST_STORES;) {
        const FlowStep *step = &flow->steps.items[at++];
        ProbeValue guard = {1, true};
        if (step->guard) guard = operand_value(&run, step, step->instruction->guard);
        if (guard.known && !(guard.bits & 1)) continue;
        if (step->kind == FLOW_EXIT || step->kind == FLOW_BRANCH) {
            if (!guard.known && !takes_unknown) continue;
            if (step->kind == FLOW_EXIT) break;
            if (step->target < at && run.rounds[at - 1] == ROUNDS_OF_A_LOOP) continue;
            run.rounds[at - 1]++;
            at = step->target;
        } else if (flow_is_store(step) && guard.known) {
            note_store(&run, step, stores);
        } else if (step->result_count) {
            ProbeValue result = guard.known ? result_of(&run, step) : (ProbeValue){0};
            for (u32 i = 0; i < step->result_count; i++) run.values[step->results[i]] = result;
        }
    }
    free(run.values);
    free(run.rounds);
}

void probe_stores(const Probe *probe, ProbedStores *stores) {
    ProbedStores first = {0}, second = {0};
    run_thread(probe, true, &first);
    if (first.count) run_thread(probe, false, &second);
    stores->count = 0;
    VEC_EACH (store, &first) {
        bool both = false;
        VEC_EACH (other, &second) both |= other->address == store->address;
        if (both) VEC_PUSH(stores, *store);
    }
    VEC_FREE(&first);
    VEC_FREE(&second);
}

static bool is_false(ProbeValue value) { return value.known && !(value.bits & 1); }

// As result_of, but a conjunction with one false side is known too.
static ProbeValue result_or_false(const ProbeRun *run, const FlowStep *step) {
    const PtxInstruction *instruction = step->instruction;
    if (step->kind == FLOW_OTHER && step->decoded->opcode == OPCODE_AND &&
        instruction->operand_count == 3 && instruction->type_count &&
        instruction->types[0] == PTX_PRED &&
        (is_false(operand_value(run, step, &instruction->operands[1])) ||
         is_false(operand_value(run, step, &instruction->operands[2]))))
        return (ProbeValue){0, true};
    return result_of(run, step);
}

// A register has a value only if all its assignments give that one. Each pass may find more that
// vary, on which others have relied.
static void find_fixed_values(const ProbeRun *run) {
    bool *assigned = xalloc(run->flow->values.count);
    for (bool again = true; again;) {
        again = false;
        VEC_EACH (step, &run->flow->steps) {
            ProbeValue result =
                step->result_count == 1 ? result_or_false(run, step) : (ProbeValue){0};
            for (u32 i = 0; i < step->result_count; i++) {
                ProbeValue *value = &run->values[step->results[i]];
                if (!assigned[step->results[i]]) *value = result;
                assigned[step->results[i]] = true;
                if (!value->known || (result.known && result.bits == value->bits)) continue;
                value->known = false;
                again = true;
            }
        }
    }
    free(assigned);
}

void probe_steps(const Kernel *kernel, u32 thread, bool *may_run) {
    const KernelFlow *flow = flow_of(kernel);
    Probe probe = {kernel, .block = kernel->function->required_threads, .thread_at = {thread}};
    ProbeRun run = {&probe, flow, xalloc(flow->values.count * sizeof(ProbeValue)), NULL};
    find_fixed_values(&run);
    bool *visited = xalloc(flow->steps.count + 1);
    FlowList starts = {0};
    for (VEC_PUSH(&starts, 0); starts.count;) {
        for (u32 at = starts.items[--starts.count]; at < flow->steps.count && !visited[at]; at++) {
            const FlowStep *step = &flow->steps.items[at];
            visited[at] = true;
            ProbeValue guard = {1, true};
            if (step->guard) guard = operand_value(&run, step, step->instruction->guard);
            if (is_false(guard)) continue;
            may_run[at] = true;
            if (step->kind == FLOW_BRANCH) VEC_PUSH(&starts, step->target);
            if (guard.known && (step->kind == FLOW_BRANCH || step->kind == FLOW_EXIT)) break;
        }
    }
    VEC_FREE(&starts);
    free(visited);
    free(run.values);
}
