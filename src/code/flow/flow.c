// Walks the kernel and its callees in the order of their text, and makes the steps and the values.
#include "code/flow/flow.h"

#include "base/text.h"
#include "code/decode/definitions.h"

#include <pthread.h>

enum { DEEPEST_CALL = 24, MOST_STEPS = 1 << 17 };

typedef struct FlowBuilder {
    const Kernel *kernel;
    KernelFlow *flow;
    Arena scratch;
    Map values;      // those that are no registers, by a hash of what they are
    Map definitions; // of each function that has been walked: see find_definitions
    u32 root_count;
    FlowList operands;
} FlowBuilder;

// One call of a function.
typedef struct FlowCall {
    const struct FlowCall *caller;
    const PtxFunction *function;
    const PtxInstruction *call;
    const PtxInstruction **definitions;
    u32 first_register, depth;
} FlowCall;

bool flow_has(const FlowStep *step, const char *qualifiers) {
    for (u32 i = 0; i < step->instruction->qualifier_count; i++) {
        const char *present = step->instruction->qualifiers[i];
        if (is_one_of(present, strlen(present), qualifiers)) return true;
    }
    return false;
}

static FlowValue *value_at(const FlowBuilder *builder, u32 value) {
    return &builder->flow->values.items[value];
}

static u32 add_value(FlowBuilder *builder) {
    KernelFlow *flow = builder->flow;
    return (u32)VEC_PUSH(&flow->values, (FlowValue){.shape = hash_mix(0, flow->values.count)});
}

// Sets `fresh` if the key had no value yet.
static u32 keyed_value(FlowBuilder *builder, u64 key, bool *fresh) {
    u32 *value = map_get(&builder->values, key);
    if ((*fresh = !value)) {
        *(value = ARENA_NEW(&builder->scratch, u32, 1)) = add_value(builder);
        map_put(&builder->values, key, value);
    }
    return *value;
}

static u64 add_root(FlowBuilder *builder, const PtxVariable *variable) {
    if (builder->root_count == ROOT_COUNT) return ROOT_UNKNOWN;
    u64 bit = UINT64_C(1) << builder->root_count;
    builder->flow->root_variables[builder->root_count++] = variable;
    if (variable && variable->space == PTX_SHARED) builder->flow->shared_roots |= bit;
    return bit;
}

// The operand of a call that stands for one of the callee's parameters or results, or NULL.
static const PtxOperand *argument_for(const FlowCall *call, const PtxVariable *variable) {
    const PtxFunction *function = call->function;
    const PtxOperand *results = call->call->operands;
    u32 at = results->kind == PTX_OPERAND_LIST ? 2 : 1;
    for (u32 i = 0; at == 2 && i < MIN(function->result_count, results->count); i++)
        if (function->results[i] == variable) return &results->items[i];
    if (at >= call->call->operand_count) return NULL;
    const PtxOperand *arguments = results + at;
    for (u32 i = 0; i < MIN(function->param_count, arguments->count); i++)
        if (function->params[i] == variable) return &arguments->items[i];
    return NULL;
}

static u32 address_of_variable(FlowBuilder *builder, const FlowCall *call,
                               const PtxVariable *variable) {
    const PtxOperand *argument = call->caller ? argument_for(call, variable) : NULL;
    if (argument && argument->kind == PTX_OPERAND_VARIABLE)
        return address_of_variable(builder, call->caller, argument->variable);
    bool in_frame = variable->space == PTX_LOCAL || variable->space == PTX_PARAM, fresh;
    if (!in_frame) variable = module_resolve_variable(builder->kernel->module, variable);
    u64 key = hash_mix(hash_mix(0, (uintptr_t)variable), in_frame ? call->first_register : 0);
    u32 value = keyed_value(builder, key, &fresh);
    if (!fresh) return value;
    value_at(builder, value)->roots = in_frame ? ROOT_LOCAL : add_root(builder, variable);
    value_at(builder, value)->frame = in_frame ? variable : NULL;
    return value;
}

static u32 value_of(FlowBuilder *builder, const FlowCall *call, const PtxOperand *operand) {
    if (operand->kind == PTX_OPERAND_REG) return call->first_register + operand->index;
    if (operand->kind != PTX_OPERAND_VARIABLE) return 0;
    return address_of_variable(builder, call, operand->variable);
}

static void gather(FlowBuilder *builder, const FlowCall *call, const PtxOperand *operands,
                   u32 count) {
    for (u32 i = 0; i < count; i++) {
        u32 value = value_of(builder, call, &operands[i]);
        if (value) VEC_PUSH(&builder->operands, value);
        if (operands[i].count) gather(builder, call, operands[i].items, operands[i].count);
    }
}

// Moves the values that have been gathered to a list of their own.
static u32 *keep_operands(FlowBuilder *builder, u32 *count) {
    *count = (u32)builder->operands.count;
    builder->operands.count = 0;
    return *count ? arena_copy(&builder->flow->arena, builder->operands.items, *count * sizeof(u32))
                  : NULL;
}

// The operand as a value that nothing reads.
static FlowValue term_of(FlowBuilder *builder, const FlowCall *call, const PtxOperand *operand) {
    u32 value = value_of(builder, call, operand);
    FlowValue term = *value_at(builder, value);
    if (operand->kind == PTX_OPERAND_SPECIAL) term.shape = hash_text(operand->name);
    if (operand->kind == PTX_OPERAND_REG || operand->kind == PTX_OPERAND_SPECIAL) return term;
    term.offset += (i64)operand->value;
    term.constant = !value && !operand->count;
    return term;
}

static void assign_term(FlowValue *to, FlowValue term) {
    to->shape = term.shape;
    to->offset = term.offset;
    to->frame = term.frame;
    to->constant = term.constant;
}

static void find_shape(FlowBuilder *builder, const FlowCall *call, const FlowStep *step) {
    const PtxOperand *operands = step->instruction->operands;
    u32 count = step->instruction->operand_count;
    Opcode opcode = step->decoded->opcode;
    if ((step->decoded->class != CLASS_COMPUTE && step->decoded->class != CLASS_ADDRESS) ||
        count < 2 || operands->kind != PTX_OPERAND_REG || !call->definitions[operands->index] ||
        operands[1].count)
        return;
    FlowValue term = term_of(builder, call, &operands[1]);
    FlowValue last = term_of(builder, call, &operands[count - 1]);
    if (opcode == OPCODE_ADD && last.constant) {
        term.offset = (i64)((u64)term.offset + (u64)last.offset);
    } else if (opcode != OPCODE_MOV && opcode != OPCODE_CVTA && opcode != OPCODE_CVTA_TO) {
        term = (FlowValue){.shape = hash_text(step->instruction->spelling), .constant = true};
        for (u32 i = 1; i < count; i++) {
            FlowValue part = term_of(builder, call, &operands[i]);
            term.shape = hash_mix(hash_mix(term.shape, part.shape), (u64)part.offset);
            term.constant &= part.constant;
        }
    }
    assign_term(value_at(builder, step->results[0]), term);
}

// The value that stands for the bytes at an offset of a frame's variable or a parameter.
static u32 cell_at(FlowBuilder *builder, const FlowStep *step, u32 element) {
    const Kernel *kernel = builder->kernel;
    FlowValue address = *value_at(builder, step->address);
    u32 bits = ptx_type_bits(step->instruction->types[0]);
    i64 offset = address.offset + step->offset + element * bits / 8;
    bool fresh;
    u32 cell = keyed_value(builder, hash_mix(address.shape, (u64)offset), &fresh);
    for (u32 i = 0; fresh && i < kernel->function->param_count; i++) {
        if (kernel->function->params[i] != address.frame || (u64)offset >= address.frame->size)
            continue;
        value_at(builder, cell)->parameter = kernel->param_offsets[i] + (u32)offset + 1;
        if (bits == 64) value_at(builder, cell)->roots = add_root(builder, NULL);
    }
    return cell;
}

static void add_copies(FlowBuilder *builder, const FlowCall *call, const FlowStep *access) {
    bool loads = access->decoded->effects & EFFECT_READS;
    const PtxOperand *data = &access->instruction->operands[!loads];
    for (u32 i = 0; i < MAX(data->count, 1); i++) {
        const PtxOperand *element = data->count ? &data->items[i] : data;
        u32 cell = cell_at(builder, access, i), other = value_of(builder, call, element);
        if (loads && element->kind != PTX_OPERAND_REG) continue;
        FlowStep copy = *access;
        u32 pair[] = {loads ? other : cell, loads ? cell : other};
        copy.kind = FLOW_COPY;
        copy.stored = loads ? NULL : element;
        copy.address = 0;
        copy.results = arena_copy(&builder->flow->arena, pair, sizeof pair);
        copy.sources = copy.results + 1;
        copy.result_count = 1;
        copy.source_count = pair[1] != 0;
        FlowValue term = loads ? *value_at(builder, cell) : term_of(builder, call, element);
        if (!loads || call->definitions[element->index])
            assign_term(value_at(builder, pair[0]), term);
        VEC_PUSH(&builder->flow->steps, copy);
    }
}

static void walk(FlowBuilder *builder, FlowCall *call);

static bool follow_call(FlowBuilder *builder, const FlowCall *caller,
                        const PtxInstruction *instruction) {
    u32 at = instruction->operand_count && instruction->operands->kind == PTX_OPERAND_LIST;
    if (at >= instruction->operand_count ||
        instruction->operands[at].kind != PTX_OPERAND_FUNCTION || caller->depth == DEEPEST_CALL ||
        builder->flow->steps.count > MOST_STEPS)
        return false;
    const PtxFunction *callee =
        module_resolve_function(builder->kernel->module, instruction->operands[at].function);
    if (!callee->has_body || callee->is_kernel) return false;
    for (const FlowCall *above = caller; above; above = above->caller)
        if (above->function == callee) return false;
    walk(builder, &(FlowCall){caller, callee, instruction, .depth = caller->depth + 1});
    return true;
}

static void add_instruction(FlowBuilder *builder, const FlowCall *call,
                            const PtxInstruction *instruction) {
    const Decoded *decoded = decode(instruction);
    const PtxOperand *operands = instruction->operands;
    u32 count = instruction->operand_count, assigns = count && decoded->effects & EFFECT_ASSIGNS;
    FlowStep step = {FLOW_OTHER, instruction, decoded, .first_register = call->first_register};
    if (instruction->guard) step.guard = value_of(builder, call, instruction->guard);
    if (decoded->class == CLASS_CALL && follow_call(builder, call, instruction)) return;
    if (decoded->opcode == OPCODE_BRA && count && operands->kind == PTX_OPERAND_LABEL)
        step.kind = FLOW_BRANCH;
    if (decoded->class == CLASS_RETURN || decoded->class == CLASS_TRAP)
        step.kind = decoded->opcode == OPCODE_RET && call->caller ? FLOW_BRANCH : FLOW_EXIT;
    u32 address = decoded->class == CLASS_ACCESS ? assigns : count;
    if (address < count && operands[address].kind == PTX_OPERAND_ADDRESS) {
        step.address = value_of(builder, call, operands[address].items);
        step.offset = (i64)operands[address].value;
    }
    if (value_at(builder, step.address)->frame && count > 1 && instruction->type_count &&
        (decoded->opcode == OPCODE_LD || decoded->opcode == OPCODE_ST)) {
        add_copies(builder, call, &step);
        return;
    }
    gather(builder, call, operands, assigns);
    step.results = keep_operands(builder, &step.result_count);
    for (u32 i = assigns; i < count; i++)
        if (i != address) gather(builder, call, &operands[i], 1);
    step.sources = keep_operands(builder, &step.source_count);
    if (step.result_count) find_shape(builder, call, &step);
    VEC_PUSH(&builder->flow->steps, step);
}

static void walk(FlowBuilder *builder, FlowCall *call) {
    KernelFlow *flow = builder->flow;
    Error unused; // every body that a kernel reaches has been parsed
    const PtxBody *body = ptx_body(call->function, &unused);
    if (!(call->definitions = map_get(&builder->definitions, (uintptr_t)call->function))) {
        call->definitions = find_definitions(call->function, body, &builder->scratch);
        map_put(&builder->definitions, (uintptr_t)call->function, (void *)call->definitions);
    }
    call->first_register = add_value(builder);
    for (u32 i = 1; i < body->register_count; i++) add_value(builder);
    u32 count = body->instruction_count, *starts = ARENA_NEW(&builder->scratch, u32, count + 1);
    for (u32 i = 0; i < count; i++) {
        starts[i] = (u32)flow->steps.count;
        add_instruction(builder, call, &body->instructions[i]);
    }
    starts[count] = (u32)flow->steps.count;
    for (u32 i = 0; i < count; i++) {
        if (starts[i] == starts[i + 1]) continue;
        FlowStep *step = &flow->steps.items[starts[i]];
        if (step->kind != FLOW_BRANCH || step->instruction != &body->instructions[i]) continue;
        bool returns = step->decoded->opcode == OPCODE_RET;
        step->target = starts[returns ? count : step->instruction->operands->index];
        if (step->target <= starts[i]) VEC_PUSH(&flow->loops, (FlowLoop){step->target, starts[i]});
    }
}

// The roots of a step's results.
static u64 roots_from(const KernelFlow *flow, const FlowStep *step) {
    const PtxInstruction *instruction = step->instruction;
    u32 first = 0, end = step->source_count;
    switch (step->kind == FLOW_COPY ? OPCODE_MOV : step->decoded->opcode) {
    case OPCODE_MOV:
    case OPCODE_CVT:
    case OPCODE_CVTA:
    case OPCODE_CVTA_TO:
    case OPCODE_MAPA:
    case OPCODE_ADD:
    case OPCODE_AND:
    case OPCODE_OR:
    case OPCODE_XOR:
    case OPCODE_SELP: break;
    case OPCODE_SUB: // the difference of two pointers is none
        if (end == 2 && flow_value(flow, step->sources[1])->roots) return 0;
        break;
    case OPCODE_MAD:
        if (instruction->operands[instruction->operand_count - 1].kind != PTX_OPERAND_REG) return 0;
        first = end - 1;
        break;
    default:
        return step->decoded->class != CLASS_COMPUTE && instruction->type_count &&
                       ptx_type_bits(instruction->types[0]) == 64
                   ? ROOT_UNKNOWN
                   : 0;
    }
    u64 roots = 0;
    for (u32 i = first; i < end; i++) roots |= flow_value(flow, step->sources[i])->roots;
    return roots;
}

static void spread_roots(KernelFlow *flow) {
    for (bool changed = true; changed;) {
        changed = false;
        VEC_EACH (step, &flow->steps) {
            u64 roots = step->result_count ? roots_from(flow, step) : 0;
            for (u32 i = 0; i < step->result_count; i++) {
                FlowValue *result = &flow->values.items[step->results[i]];
                changed |= (roots & ~result->roots) != 0;
                result->roots |= roots;
            }
        }
    }
}

static void add_reader(KernelFlow *flow, u32 value, const FlowStep *step) {
    if (value) VEC_PUSH(&flow->values.items[value].readers, flow_position(flow, step));
}

static KernelFlow *build(const Kernel *kernel) {
    KernelFlow *flow = xalloc(sizeof *flow);
    FlowBuilder builder = {.kernel = kernel, .flow = flow, .root_count = FIRST_NAMED_ROOT};
    add_value(&builder);
    for (u32 i = 0; i < kernel->reachable_count; i++)
        if (!map_get(&builder.definitions, (uintptr_t)kernel->reachable[i]))
            walk(&builder, &(FlowCall){.function = kernel->reachable[i]});
    spread_roots(flow);
    VEC_EACH (step, &flow->steps) {
        add_reader(flow, step->guard, step);
        add_reader(flow, step->address, step);
        for (u32 i = 0; i < step->source_count; i++) add_reader(flow, step->sources[i], step);
    }
    map_free(&builder.values);
    map_free(&builder.definitions);
    VEC_FREE(&builder.operands);
    arena_free(&builder.scratch);
    return flow;
}

static void release(void *kept) {
    KernelFlow *flow = kept;
    VEC_EACH (value, &flow->values) VEC_FREE(&value->readers);
    VEC_FREE(&flow->values);
    VEC_FREE(&flow->steps);
    VEC_FREE(&flow->loops);
    arena_free(&flow->arena);
    free(flow);
}

const KernelFlow *flow_of(const Kernel *kernel) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    KernelStudy *study = &kernel->studies[STUDY_FLOW];
    pthread_mutex_lock(&lock);
    if (!study->result) *study = (KernelStudy){build(kernel), release};
    pthread_mutex_unlock(&lock);
    return study->result;
}
