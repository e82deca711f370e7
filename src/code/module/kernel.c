// What a kernel needs: the functions it may reach, and the layout of its parameters and its shared
// memory.
#include "code/decode/decode.h"
#include "code/module/loaded.h"
#include "code/ptx/lasting.h"

enum {
    MAX_PARAM_BYTES = 32764,
    MAX_FRAME_BYTES = 1 << 24, // of shared or local memory; far beyond any device
    DYNAMIC_SHARED_ALIGNMENT = 16,
};

// The symbols that some code mentions, in order of first mention, and what its instructions do.
typedef struct Symbols {
    Module *module;
    Map seen;
    Functions functions;
    VEC(const PtxVariable *) variables;
    u32 effects;
} Symbols;

static void symbols_free(Symbols *symbols) {
    map_free(&symbols->seen);
    VEC_FREE(&symbols->functions);
    VEC_FREE(&symbols->variables);
}

static bool is_new(Symbols *symbols, const void *symbol) {
    if (map_get(&symbols->seen, (uintptr_t)symbol)) return false;
    map_put(&symbols->seen, (uintptr_t)symbol, (void *)symbol);
    return true;
}

// A kernel that device code names is launched, not called.
static void note_function(Symbols *symbols, const PtxFunction *function) {
    function = module_resolve_function(symbols->module, function);
    if (function->has_body && !function->is_kernel && is_new(symbols, function))
        VEC_PUSH(&symbols->functions, function);
}

static void note_operands(Symbols *symbols, const PtxOperand *operands, u32 count) {
    for (u32 i = 0; i < count; i++) {
        const PtxOperand *operand = &operands[i];
        if (operand->kind == PTX_OPERAND_FUNCTION) {
            note_function(symbols, operand->function);
        } else if (operand->kind == PTX_OPERAND_VARIABLE) {
            const PtxVariable *variable =
                module_resolve_variable(symbols->module, operand->variable);
            if (is_new(symbols, variable)) VEC_PUSH(&symbols->variables, variable);
        } else if (operand->count) {
            note_operands(symbols, operand->items, operand->count);
        }
    }
}

static void note_body(Symbols *symbols, const PtxBody *body) {
    for (u32 i = 0; i < body->instruction_count; i++) {
        const PtxInstruction *instruction = &body->instructions[i];
        note_operands(symbols, instruction->operands, instruction->operand_count);
        symbols->effects |= decode_effects(instruction);
    }
}

static void note_initialisers(Symbols *symbols, const PtxVariable *const *variables, u32 count) {
    for (u32 i = 0; i < count; i++)
        for (u32 k = 0; k < variables[i]->relocation_count; k++)
            if (variables[i]->relocations[k].function)
                note_function(symbols, variables[i]->relocations[k].function);
}

// A pointer may have been made by any kernel of the module, so this reads every body. One that
// cannot be parsed cannot run, and so makes no pointer.
static const Functions *address_taken(Module *module) {
    if (module->address_taken_known) return &module->address_taken;
    Symbols symbols = {.module = module};
    VEC_EACH (given, &module->address_taken) note_function(&symbols, *given); // see binding.h
    VEC_FREE(&module->address_taken);
    VEC_EACH (unit, &module->units)
        note_initialisers(&symbols, (*unit)->variables, (*unit)->variable_count);
    VEC_EACH (function, &module->functions) {
        Error ignored;
        const PtxBody *body = ptx_body(*function, &ignored);
        if (!body) continue;
        note_initialisers(&symbols, body->variables, body->variable_count);
        for (u32 i = 0; i < body->instruction_count; i++) {
            const PtxInstruction *instruction = &body->instructions[i];
            if (decode(instruction)->class != CLASS_CALL)
                note_operands(&symbols, instruction->operands, instruction->operand_count);
        }
    }
    module->address_taken = symbols.functions;
    module->address_taken_known = true;
    symbols.functions = (Functions){0};
    symbols_free(&symbols);
    return &module->address_taken;
}

static bool gather_symbols(Symbols *symbols, const PtxFunction *kernel, Error *error) {
    VEC_PUSH(&symbols->functions, kernel);
    for (size_t i = 0; i < symbols->functions.count; i++) {
        const PtxBody *body = ptx_body(symbols->functions.items[i], error);
        if (!body) return false;
        u32 before = symbols->effects;
        note_body(symbols, body);
        if (symbols->effects & EFFECT_NAMES_FUNCTION) address_taken(symbols->module);
        if (!(symbols->effects & ~before & EFFECT_CALLS_POINTER)) continue;
        const Functions *targets = address_taken(symbols->module);
        VEC_EACH (target, targets) note_function(symbols, *target);
    }
    return true;
}

static bool allocate_variables(Kernel *kernel, const Symbols *symbols, Error *error) {
    Allocation **globals =
        ARENA_NEW(&kernel->module->arena, Allocation *, symbols->variables.count);
    kernel->globals = globals;
    VEC_EACH (each, &symbols->variables) {
        const PtxVariable *variable = *each;
        bool in_memory = variable->space == PTX_GLOBAL || variable->space == PTX_CONST;
        if (!in_memory || variable->linkage == PTX_EXTERN) continue;
        Allocation *allocation = variable_allocation(symbols->module, variable);
        if (!allocation)
            return error_set(error, "the host has no room for the %llu bytes of %s",
                             (unsigned long long)variable->size, variable->name);
        if (variable->space == PTX_GLOBAL) globals[kernel->global_count++] = allocation;
    }
    return true;
}

// Appends a variable to a frame that has `*end` bytes so far. Returns its offset.
static u64 append(u64 *end, const PtxVariable *variable) {
    u64 offset = align_up(*end, variable->alignment);
    *end = MIN(offset + variable->size, PTX_MAX_VARIABLE_BYTES);
    return offset;
}

static bool fits(const Kernel *kernel, u64 bytes, u64 limit, const char *what, Error *error) {
    return bytes <= limit ||
           error_set(error, "%s has %llu bytes of %s; the limit is %llu", kernel->function->name,
                     (unsigned long long)bytes, what, (unsigned long long)limit);
}

static bool lay_out_params(Kernel *kernel, Error *error) {
    const PtxFunction *function = kernel->function;
    u32 *offsets = ARENA_NEW(&kernel->module->arena, u32, function->param_count);
    u64 end = 0;
    for (u32 i = 0; i < function->param_count; i++)
        offsets[i] = (u32)append(&end, function->params[i]);
    kernel->param_offsets = offsets;
    kernel->param_bytes = (u32)end;
    return fits(kernel, end, MAX_PARAM_BYTES, "parameters", error);
}

static bool lay_out_shared(Kernel *kernel, const Symbols *symbols, Error *error) {
    size_t most = 0;
    VEC_EACH (each, &symbols->variables) most += (*each)->space == PTX_SHARED;
    SharedVariable *shared = ARENA_NEW(&kernel->module->arena, SharedVariable, most);
    u64 end = SHARED_RESERVED_BYTES, dynamic_alignment = DYNAMIC_SHARED_ALIGNMENT;
    VEC_EACH (each, &symbols->variables) {
        const PtxVariable *variable = *each;
        if (variable->space != PTX_SHARED) continue;
        kernel->extern_shared_count += variable->linkage == PTX_EXTERN;
        if (variable->linkage == PTX_EXTERN)
            dynamic_alignment = MAX(dynamic_alignment, variable->alignment);
        else
            shared[kernel->shared_count++] =
                (SharedVariable){variable, (u32)append(&end, variable), (u32)variable->size,
                                 lasting_text(text_of(variable->name))};
    }
    u64 dynamic_offset = align_up(end, dynamic_alignment);
    kernel->shared = shared;
    kernel->static_shared_bytes = (u32)(end - SHARED_RESERVED_BYTES);
    kernel->dynamic_shared_offset = (u32)dynamic_offset;
    return fits(kernel, dynamic_offset, MAX_FRAME_BYTES, "shared memory", error);
}

static u64 frame_bytes(const PtxFunction *function) {
    Error ignored;
    const PtxBody *body = ptx_body(function, &ignored);
    u64 end = 0;
    for (u32 i = 0; i < body->variable_count; i++)
        if (body->variables[i]->space == PTX_LOCAL) append(&end, body->variables[i]);
    return end;
}

// Enters each function in `seen`: as itself while its calls are being followed, then as the module.
static bool recurses(Module *module, const PtxFunction *function, Map *seen) {
    const void *state = map_get(seen, (uintptr_t)function);
    if (state || !function->has_body) return state == function;
    Error ignored;
    const PtxBody *body = ptx_body(function, &ignored);
    map_put(seen, (uintptr_t)function, (void *)function);
    for (u32 i = 0; body && i < body->instruction_count; i++) {
        const PtxInstruction *call = &body->instructions[i];
        for (u32 j = 0; decode(call)->class == CLASS_CALL && j < call->operand_count; j++)
            if (call->operands[j].kind == PTX_OPERAND_FUNCTION &&
                recurses(module, module_resolve_function(module, call->operands[j].function), seen))
                return true;
    }
    map_put(seen, (uintptr_t)function, module);
    return false;
}

static bool measure_stack(Kernel *kernel, const Symbols *symbols, Error *error) {
    Map seen = {0};
    u64 own = frame_bytes(kernel->function);
    kernel->local_bytes = (u32)own;
    kernel->recurses = recurses(kernel->module, kernel->function, &seen);
    map_free(&seen);
    VEC_EACH (function, &symbols->functions)
        if (!kernel->recurses || *function == kernel->function)
            kernel->stack_bytes += frame_bytes(*function);
    return fits(kernel, own, MAX_FRAME_BYTES, "local memory", error);
}

static Kernel *prepare(Module *module, const PtxFunction *function, Error *error) {
    Kernel unfinished = {.module = module, .function = function}, *kernel = NULL;
    Symbols symbols = {.module = module};
    if (gather_symbols(&symbols, function, error) && lay_out_params(&unfinished, error) &&
        lay_out_shared(&unfinished, &symbols, error) &&
        measure_stack(&unfinished, &symbols, error) &&
        allocate_variables(&unfinished, &symbols, error)) {
        unfinished.effects = symbols.effects;
        unfinished.studies = ARENA_NEW(&module->arena, KernelStudy, STUDY_COUNT);
        unfinished.reachable_count = (u32)symbols.functions.count;
        unfinished.reachable = arena_copy(&module->arena, symbols.functions.items,
                                          symbols.functions.count * sizeof(const PtxFunction *));
        kernel = arena_copy(&module->arena, &unfinished, sizeof unfinished);
        map_put(&module->prepared_kernels, (uintptr_t)function, kernel);
    }
    symbols_free(&symbols);
    return kernel;
}

const PtxFunction *module_kernel_function(const Module *module, const char *name) {
    const PtxFunction *function = names_get(&module->linked_functions, text_of(name));
    if (!function) function = names_get(&module->private_functions, text_of(name));
    return function && function->is_kernel ? function : NULL;
}

Kernel *module_kernel(Module *module, const char *name, Error *error) {
    const PtxFunction *function = module_kernel_function(module, name);
    if (!function) {
        error_set(error, "the PTX has no kernel named %s", name);
        return NULL;
    }
    pthread_mutex_lock(&module->lock);
    Kernel *kernel = map_get(&module->prepared_kernels, (uintptr_t)function);
    if (!kernel) kernel = prepare(module, function, error);
    pthread_mutex_unlock(&module->lock);
    return kernel;
}

Kernel *module_kernel_anew(const Kernel *kernel, Error *error) {
    pthread_mutex_lock(&kernel->module->lock);
    Kernel *anew = prepare(kernel->module, kernel->function, error);
    pthread_mutex_unlock(&kernel->module->lock);
    return anew;
}
