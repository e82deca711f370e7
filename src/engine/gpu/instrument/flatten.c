// Inlines every call, so that the checks' state stays in registers. Afterwards every branch has one
// target, and a variable is named only by a mov or by a read of the kernel's parameters.
#include "base/text.h"
#include "code/decode/definitions.h"
#include "code/module/condition.h"
#include "engine/gpu/instrument/builder.h"

enum { MOST_STEPS = 30000, MOST_REGISTERS = 60000 };

typedef struct InlinedCall {
    const PtxFunction *function;
    const PtxBody *body;
    const struct InlinedCall *caller;
    const PtxOperand *results, *arguments; // the lists of the call
    u32 first_register;
    Map pieces;              // the register, plus one, for each part of a call's parameter
    VEC(u32) branches;       // steps whose target is still an index in the body
    const u32 *depot_arrays; // see find_depot_arrays
    const PtxVariable *depot;
} InlinedCall;

static PtxOperand *renumbered(Builder *builder, const InlinedCall *frame,
                              const PtxOperand *operands, u32 count) {
    if (!operands) return NULL;
    PtxOperand *copy = arena_copy(&builder->arena, operands, count * sizeof *copy);
    for (PtxOperand *operand = copy; operand < copy + count; operand++) {
        if (operand->kind == PTX_OPERAND_REG) operand->index += frame->first_register;
        if (operand->count)
            operand->items = renumbered(builder, frame, operand->items, operand->count);
    }
    return copy;
}

static void add_branch(Builder *builder, InlinedCall *frame, const PtxOperand *guard, u32 target) {
    VEC_PUSH(&frame->branches, (u32)builder->steps.count);
    add_step(builder, STEP_BRANCH, guard)->target = target;
}

static void add_address(Builder *builder, const PtxOperand *guard, PtxOperand to, PtxOperand from,
                        u32 array_bytes) {
    const PtxVariable *variable = module_resolve_variable(builder->kernel->module, from.variable);
    bool in_memory = variable->space == PTX_GLOBAL || variable->space == PTX_CONST;
    u32 index = in_memory
                    ? root_for(builder, variable, 0)
                    : object_for(builder, variable, array_bytes ? from.value : 0, array_bytes);
    if (in_memory && index == MOST_ROOTS) refuse(builder, "uses too many variables");
    if (in_memory && register_bits(builder, &to) != 64) refuse(builder, "uses short pointers");
    from.variable = variable;
    if (array_bytes) from.value = 0;
    KernelStep *step = add_plain(builder, OPCODE_MOV, "mov", guard, 2, (PtxOperand[]){to, from});
    step->kind = STEP_ADDRESS;
    step->index = index;
}

static void hoist_variable(Builder *builder, PtxOperand *operand) {
    if (operand->kind == PTX_OPERAND_ADDRESS) operand = (PtxOperand *)operand->items;
    if (operand->kind == PTX_OPERAND_FUNCTION) {
        if (operand->function->is_kernel ||
            !module_resolve_function(builder->kernel->module, operand->function)->has_body)
            refuse(builder, "takes a function's address");
        *operand =
            integer_operand(module_function_address(builder->kernel->module, operand->function));
    }
    if (operand->kind != PTX_OPERAND_VARIABLE) return;
    PtxOperand address = new_register(builder, PTX_B64);
    add_address(builder, NULL, address, *operand, 0);
    *operand = address;
}

// A callee's parameter is the variable that its caller passed.
static InlinedCall *owner_of(InlinedCall *frame, const PtxVariable **variable) {
    const PtxFunction *function = frame->function;
    for (u32 i = 0; i < function->param_count + function->result_count; i++) {
        bool is_result = i >= function->param_count;
        u32 index = is_result ? i - function->param_count : i;
        if ((is_result ? function->results : function->params)[index] != *variable) continue;
        *variable = (is_result ? frame->results : frame->arguments)->items[index].variable;
        return (InlinedCall *)frame->caller;
    }
    return frame;
}

static void add_resizing_move(Builder *builder, const PtxInstruction *like, PtxOperand to,
                              PtxOperand from) {
    PtxType type = like->types[0];
    u32 bits = ptx_type_bits(type), to_bits = register_bits(builder, &to);
    u32 from_bits = from.kind == PTX_OPERAND_REG ? register_bits(builder, &from) : to_bits;
    char sign = ptx_type_is_signed(type) ? 's' : 'u';
    bool same = from.kind != PTX_OPERAND_REG || (to_bits == bits && from_bits == bits);
    if (from_bits < bits)
        refuse(builder, "reads a parameter in other pieces than it was passed in");
    if (from.kind == PTX_OPERAND_F64 && bits != 64) refuse(builder, "passes a decimal literal");
    add_plain(builder, same ? OPCODE_MOV : OPCODE_CVT,
              same ? builder_format(builder, "mov.b%u", to_bits)
                   : builder_format(builder, "cvt.%c%u.%c%u", sign, to_bits, sign, bits),
              like->guard, 2, (PtxOperand[]){to, from});
}

// ld.param and st.param on a call's parameters become moves.
static void pass_parameter(Builder *builder, InlinedCall *frame,
                           const PtxInstruction *instruction) {
    bool loads = decode(instruction)->opcode == OPCODE_LD;
    const PtxOperand *address = &instruction->operands[loads],
                     *data = &instruction->operands[!loads];
    const PtxVariable *variable = address->items->variable;
    Map *pieces = &owner_of(frame, &variable)->pieces;
    u32 bits = ptx_type_bits(instruction->types[0]);
    for (u32 i = 0; i < MAX(data->count, 1); i++) {
        PtxOperand value = data->count ? data->items[i] : *data;
        u64 key = hash_mix((uintptr_t)variable, address->value + i * bits / 8);
        u32 known = (u32)(uintptr_t)map_get(pieces, key);
        if (value.kind == PTX_OPERAND_SINK) continue;
        if (!known) {
            known = new_register(builder, bits > 32   ? PTX_B64
                                          : bits > 16 ? PTX_B32
                                                      : PTX_B16)
                        .index +
                    1;
            map_put(pieces, key, memory_pointer(known));
        }
        PtxOperand piece = register_operand(known - 1);
        if (bits > 64 || bits > register_bits(builder, &piece))
            refuse(builder, "passes odd parameters");
        add_resizing_move(builder, instruction, loads ? value : piece, loads ? piece : value);
    }
}

static void inline_function(Builder *builder, InlinedCall *frame);

static bool passes_variables(const PtxOperand *list, const PtxVariable *const *params, u32 count) {
    if ((list ? list->count : 0) != count) return false;
    for (u32 i = 0; i < count; i++)
        if (list->items[i].kind != PTX_OPERAND_VARIABLE || params[i]->space != PTX_PARAM ||
            list->items[i].variable->size != params[i]->size)
            return false;
    return true;
}

static bool can_inline(const InlinedCall *call) {
    const PtxFunction *function = call->function;
    for (const InlinedCall *outer = call->caller; outer; outer = outer->caller)
        if (outer->function == function) return false;
    return function->has_body &&
           passes_variables(call->results, function->results, function->result_count) &&
           passes_variables(call->arguments, function->params, function->param_count);
}

// Tries each function that the pointer may name. `next` is the instruction after the call.
static void add_dispatch(Builder *builder, InlinedCall *frame, InlinedCall call, PtxOperand pointer,
                         u32 next) {
    Module *module = builder->kernel->module;
    for (u32 i = 1; i < builder->kernel->reachable_count && !builder->refused; i++) {
        InlinedCall callee = call;
        callee.function = builder->kernel->reachable[i];
        if (!module_takes_address(module, callee.function) || !can_inline(&callee)) continue;
        PtxOperand differs = new_register(builder, PTX_PRED);
        add_plain(
            builder, OPCODE_SETP, "setp.ne.u64", NULL, 3,
            (PtxOperand[]){differs, pointer,
                           integer_operand(module_function_address(module, callee.function))});
        size_t test = builder->steps.count;
        add_step(builder, STEP_BRANCH, kept_operand(builder, differs));
        inline_function(builder, &callee);
        add_branch(builder, frame, NULL, next);
        builder->steps.items[test].target = (u32)builder->steps.count;
        add_step(builder, STEP_PLAIN, NULL)->is_target = true;
    }
    add_step(builder, STEP_GIVE_UP, NULL);
}

const PtxVariable condition_table = {
    .name = "conditions", .space = PTX_GLOBAL, .linkage = PTX_INTERNAL};

// Finds the registers that hold a call's arguments. False unless it has so many plain ones.
static bool find_arguments(const InlinedCall *frame, const PtxOperand *arguments, u32 count,
                           PtxOperand *given) {
    if (!arguments || arguments->count != count) return false;
    for (u32 i = 0; i < count; i++) {
        u64 key = hash_mix((uintptr_t)arguments->items[i].variable, 0);
        u32 known = (u32)(uintptr_t)map_get(&frame->pieces, key);
        if (!known) return false;
        given[i] = register_operand(known - 1);
    }
    return true;
}

// False if it is not a plain call of CUDA's own malloc or free.
static bool add_heap_call(Builder *builder, InlinedCall *frame, const InlinedCall *call) {
    PtxOperand operands[2];
    bool allocates = same_text(call->function->name, "malloc");
    if (call->function->has_body || (call->results ? call->results->count : 0) != allocates ||
        !find_arguments(frame, call->arguments, 1, &operands[allocates]) ||
        register_bits(builder, &operands[allocates]) != 64)
        return false;
    if (allocates) {
        operands[0] = new_register(builder, PTX_B64);
        map_put(&frame->pieces, hash_mix((uintptr_t)call->results->items->variable, 0),
                memory_pointer(operands[0].index + 1));
        // The race cells take a free for a store.
        builder->instrumented->roots[HEAP_WINDOW].uses = USE_WRITES | HEAP_GRAIN << USE_SIZE_SHIFT;
    }
    KernelStep *step = add_plain(builder, OPCODE_UNKNOWN, "", NULL, 1 + allocates, operands);
    step->kind = allocates ? STEP_MALLOC : STEP_FREE;
    step->assigns = allocates;
    step->index = HEAP_WINDOW;
    return true;
}

// cudaGraphSetConditional(handle, value) becomes a store. False if its arguments are not plain.
static bool add_condition_store(Builder *builder, InlinedCall *frame, const PtxOperand *arguments) {
    static const PtxType word = PTX_U32;
    PtxOperand given[2];
    if (!find_arguments(frame, arguments, COUNT_OF(given), given)) return false;
    PtxOperand table = new_register(builder, PTX_B64), at = given[0];
    add_address(builder, NULL, table,
                (PtxOperand){PTX_OPERAND_VARIABLE, .variable = &condition_table}, 0);
    at = compute(builder, PTX_B64, OPCODE_MUL, "mul.lo.s64", at, integer_operand(CONDITION_FACTOR));
    at = compute(builder, PTX_B64, OPCODE_SHR, "shr.u64", at, integer_operand(64 - CONDITION_BITS));
    at = compute(builder, PTX_B64, OPCODE_MUL, "mul.lo.s64", at, integer_operand(sizeof(u32)));
    at = compute(builder, PTX_B64, OPCODE_ADD, "add.s64", table, at);
    PtxOperand address = {PTX_OPERAND_ADDRESS, .count = 1, .items = kept_operand(builder, at)};
    KernelStep *store =
        add_plain(builder, OPCODE_ST, "st.global.u32", NULL, 2, (PtxOperand[]){address, given[1]});
    store->assigns = false;
    store->decoded.space = PTX_GLOBAL;
    store->decoded.size = sizeof(u32);
    store->instruction.types = &word;
    store->instruction.type_count = 1;
    classify(builder, store);
    return true;
}

static void add_call(Builder *builder, InlinedCall *frame, const PtxInstruction *call, u32 index) {
    u32 at = call->operand_count > 1 && call->operands->kind == PTX_OPERAND_LIST;
    const PtxOperand *target = &call->operands[at];
    InlinedCall callee = {.caller = frame,
                          .results = at ? call->operands : NULL,
                          .arguments = at + 1 < call->operand_count ? target + 1 : NULL};
    if (call->guard) {
        PtxOperand unless = *call->guard;
        unless.negated = !unless.negated;
        add_branch(builder, frame, kept_operand(builder, unless), index + 1);
    }
    if (target->kind == PTX_OPERAND_REG && register_bits(builder, target) == 64) {
        add_dispatch(builder, frame, callee, *target, index + 1);
        return;
    }
    if (decode_effects(call) & EFFECT_SETS_CONDITION &&
        add_condition_store(builder, frame, callee.arguments))
        return;
    if (target->kind == PTX_OPERAND_FUNCTION)
        callee.function = module_resolve_function(builder->kernel->module, target->function);
    if (callee.function && decode_effects(call) & EFFECT_HEAP &&
        add_heap_call(builder, frame, &callee))
        return;
    if (callee.function && can_inline(&callee))
        inline_function(builder, &callee);
    else
        add_step(builder, decode_effects(call) & EFFECT_PRINTS ? STEP_PRINT : STEP_GIVE_UP, NULL);
}

static void add_switch(Builder *builder, InlinedCall *frame, const PtxInstruction *instruction) {
    const PtxOperand *labels = &instruction->operands[1];
    if (instruction->guard) refuse(builder, "has a guarded jump table");
    for (u32 i = 0; i < labels->count; i++) {
        PtxOperand chosen = new_register(builder, PTX_PRED);
        add_plain(builder, OPCODE_SETP, "setp.eq.u32", NULL, 3,
                  (PtxOperand[]){chosen, instruction->operands[0], integer_operand(i)});
        add_branch(builder, frame, kept_operand(builder, chosen), labels->items[i].index);
    }
    add_step(builder, STEP_GIVE_UP, NULL);
}

// The variable that an ld.param or st.param names, if it does.
static const PtxVariable *named_parameter(const PtxInstruction *instruction) {
    const Decoded *decoded = decode(instruction);
    if ((decoded->opcode != OPCODE_LD && decoded->opcode != OPCODE_ST) ||
        instruction->operand_count != 2 || !instruction->type_count)
        return NULL;
    const PtxOperand *address = &instruction->operands[decoded_address(decoded)];
    if (address->kind != PTX_OPERAND_ADDRESS || address->items->kind != PTX_OPERAND_VARIABLE)
        return NULL;
    return address->items->variable->space == PTX_PARAM ? address->items->variable : NULL;
}

static void add_instruction(Builder *builder, InlinedCall *frame, u32 index) {
    PtxInstruction instruction = frame->body->instructions[index];
    u32 count = instruction.operand_count;
    PtxOperand *operands = renumbered(builder, frame, instruction.operands, count);
    const PtxOperand *guard = instruction.guard = renumbered(builder, frame, instruction.guard, 1);
    const Decoded *decoded = decode(&instruction);
    Opcode opcode = decoded->opcode;
    instruction.operands = operands;
    builder->place = instruction.place;
    const PtxVariable *parameter = named_parameter(&instruction);
    if (decoded->unknown) {
        refuse(builder, "uses %s", instruction.spelling);
    } else if (opcode == OPCODE_CALL && count) {
        add_call(builder, frame, &instruction, index);
    } else if (opcode == OPCODE_BRA && count) {
        add_branch(builder, frame, guard, operands->index);
    } else if (opcode == OPCODE_BRX_IDX && count == 2) {
        add_switch(builder, frame, &instruction);
    } else if (opcode == OPCODE_RET && frame->caller) {
        add_branch(builder, frame, guard, frame->body->instruction_count);
    } else if (parameter && param_offset_of(builder, parameter) == UINT32_MAX) {
        pass_parameter(builder, frame, &instruction);
    } else if (frame->depot_arrays && frame->depot_arrays[index]) {
        PtxOperand array = {PTX_OPERAND_VARIABLE, .value = operands[2].value,
                            .variable = frame->depot};
        add_address(builder, guard, operands[0], array, frame->depot_arrays[index]);
    } else if (opcode == OPCODE_MOV && count == 2 && operands->kind == PTX_OPERAND_REG &&
               operands[1].kind == PTX_OPERAND_VARIABLE) {
        add_address(builder, guard, operands[0], operands[1], 0);
    } else {
        for (u32 i = 0; i < count && !parameter; i++) hoist_variable(builder, &operands[i]);
        u32 first_probe = (u32)builder->steps.count;
        StepKind kind = parameter                          ? STEP_ARGUMENT
                        : decoded->class == CLASS_TRANSFER ? add_probes(builder, &instruction)
                                                           : STEP_PLAIN;
        KernelStep *step = add_step(builder, kind, guard);
        step->instruction = instruction;
        step->first_probe = first_probe;
        step->original = &frame->body->instructions[index];
        step->decoded = *decoded;
        step->role = role_of_access(builder->kernel, step->original);
        classify(builder, step);
    }
}

static void find_depot(Builder *builder, InlinedCall *frame) {
    u32 locals = 0;
    for (u32 i = 0; i < frame->body->variable_count; i++) {
        if (frame->body->variables[i]->space != PTX_LOCAL) continue;
        frame->depot = frame->body->variables[i];
        locals++;
    }
    if (locals != 1 || frame->depot->size > MOST_SPACE_BYTES) return;
    frame->depot_arrays = find_depot_arrays(
        frame->body, find_definitions(frame->function, frame->body, &builder->arena),
        (u32)frame->depot->size, &builder->arena);
}

static void add_bracket(Builder *builder, const InlinedCall *frame, StepKind kind) {
    KernelStep *step = add_step(builder, kind, NULL);
    step->body = frame->body;
    step->index = frame->first_register;
}

static void inline_function(Builder *builder, InlinedCall *frame) {
    const PtxBody *body = frame->body = ptx_body(frame->function, builder->error);
    if (builder->steps.count + body->instruction_count > MOST_STEPS ||
        builder->registers.count + body->register_count > MOST_REGISTERS)
        refuse(builder, "is too long");
    if (builder->refused) return;
    frame->first_register = (u32)builder->registers.count;
    for (u32 i = 0; i < body->register_count; i++) new_register(builder, body->registers[i]);
    find_depot(builder, frame);
    u32 *starts = ARENA_NEW(&builder->arena, u32, body->instruction_count + 1);
    add_bracket(builder, frame, STEP_ENTER);
    for (u32 i = 0; i <= body->instruction_count; i++) {
        starts[i] = (u32)builder->steps.count;
        if (i < body->instruction_count && !builder->refused) add_instruction(builder, frame, i);
    }
    add_bracket(builder, frame, STEP_LEAVE);
    VEC_EACH (branch, &frame->branches) {
        KernelStep *step = &builder->steps.items[*branch];
        step->target = starts[MIN(step->target, body->instruction_count)];
        builder->steps.items[step->target].is_target = true;
    }
    VEC_FREE(&frame->branches);
    map_free(&frame->pieces);
}

static void note_assignment(Builder *builder, const PtxOperand *operand, void *step) {
    register_of(builder, operand)->assignments++;
    register_of(builder, operand)->definition = step;
}

static void note_read(Builder *builder, const PtxOperand *operand, void *unused) {
    (void)unused;
    register_of(builder, operand)->is_read = true;
}

void flatten(Builder *builder) {
    InlinedCall frame = {.function = builder->kernel->function};
    inline_function(builder, &frame);
    add_step(builder, STEP_EXIT, NULL);
    VEC_EACH (step, &builder->steps) {
        visit_results(builder, step, note_assignment, step);
        visit_sources(builder, step, note_read, NULL);
    }
}
