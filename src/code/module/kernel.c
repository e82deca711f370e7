// What a kernel needs: the functions it may reach, and the layout of its parameters and its shared
// memory.
#include "code/module/loaded.h"
#include "code/ptx/lasting.h"

enum {
    MAX_PARAM_BYTES = 32764,
    MAX_FRAME_BYTES = 1 << 24, // of shared or local memory; far beyond any device
    DYNAMIC_SHARED_ALIGNMENT = 16,
};

// The symbols that some code mentions, in order of first mention.
typedef struct Survey {
    Module *module;
    Map seen;
    Functions functions;
    VEC(const PtxVariable *) variables;
    bool calls_indirectly;
} Survey;

static void survey_free(Survey *survey) {
    map_free(&survey->seen);
    VEC_FREE(&survey->functions);
    VEC_FREE(&survey->variables);
}

static bool is_new(Survey *survey, const void *symbol) {
    if (map_get(&survey->seen, (uintptr_t)symbol)) return false;
    map_put(&survey->seen, (uintptr_t)symbol, (void *)symbol);
    return true;
}

// A kernel that device code names is launched, not called.
static void note_function(Survey *survey, const PtxFunction *function) {
    function = module_resolve_function(survey->module, function);
    if (function->has_body && !function->is_kernel && is_new(survey, function))
        VEC_PUSH(&survey->functions, function);
}

static void note_operands(Survey *survey, const PtxOperand *operands, u32 count) {
    for (u32 i = 0; i < count; i++) {
        const PtxOperand *operand = &operands[i];
        if (operand->kind == PTX_OPERAND_FUNCTION) {
            note_function(survey, operand->function);
        } else if (operand->kind == PTX_OPERAND_VARIABLE) {
            const PtxVariable *variable =
                module_resolve_variable(survey->module, operand->variable);
            if (is_new(survey, variable)) VEC_PUSH(&survey->variables, variable);
        } else if (operand->count) {
            note_operands(survey, operand->items, operand->count);
        }
    }
}

static bool is_call(const PtxInstruction *instruction) {
    return !strcmp(instruction->opcode, "call");
}

static void note_body(Survey *survey, const PtxBody *body) {
    for (u32 i = 0; i < body->instruction_count; i++) {
        const PtxInstruction *instruction = &body->instructions[i];
        note_operands(survey, instruction->operands, instruction->operand_count);
        if (!is_call(instruction)) continue;
        for (u32 k = 0; k < instruction->operand_count; k++)
            survey->calls_indirectly |= instruction->operands[k].kind == PTX_OPERAND_REG;
    }
}

static void note_initialisers(Survey *survey, const PtxVariable *const *variables, u32 count) {
    for (u32 i = 0; i < count; i++)
        for (u32 k = 0; k < variables[i]->relocation_count; k++)
            if (variables[i]->relocations[k].function)
                note_function(survey, variables[i]->relocations[k].function);
}

// A pointer may have been made by any kernel of the module, so this reads every body. One that
// cannot be parsed cannot run, and so makes no pointer.
static const Functions *address_taken(Module *module) {
    if (module->address_taken_known) return &module->address_taken;
    Survey survey = {.module = module};
    VEC_EACH (unit, &module->units)
        note_initialisers(&survey, (*unit)->variables, (*unit)->variable_count);
    VEC_EACH (function, &module->functions) {
        Error ignored;
        const PtxBody *body = ptx_body(*function, &ignored);
        if (!body) continue;
        note_initialisers(&survey, body->variables, body->variable_count);
        for (u32 i = 0; i < body->instruction_count; i++) {
            const PtxInstruction *instruction = &body->instructions[i];
            if (!is_call(instruction))
                note_operands(&survey, instruction->operands, instruction->operand_count);
        }
    }
    module->address_taken = survey.functions;
    module->address_taken_known = true;
    survey.functions = (Functions){0};
    survey_free(&survey);
    return &module->address_taken;
}

static bool survey_kernel(Survey *survey, const PtxFunction *kernel, Error *error) {
    VEC_PUSH(&survey->functions, kernel);
    for (size_t i = 0; i < survey->functions.count; i++) {
        const PtxBody *body = ptx_body(survey->functions.items[i], error);
        if (!body) return false;
        bool called_indirectly = survey->calls_indirectly;
        note_body(survey, body);
        if (survey->calls_indirectly == called_indirectly) continue;
        const Functions *targets = address_taken(survey->module);
        VEC_EACH (target, targets) note_function(survey, *target);
    }
    return true;
}

static bool allocate_variables(const Survey *survey, Error *error) {
    VEC_EACH (each, &survey->variables) {
        const PtxVariable *variable = *each;
        bool in_memory = variable->space == PTX_GLOBAL || variable->space == PTX_CONST;
        if (in_memory && variable->linkage != PTX_EXTERN &&
            !variable_allocation(survey->module, variable))
            return error_set(error, "the host has no room for the %llu bytes of %s",
                             (unsigned long long)variable->size, variable->name);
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

static bool lay_out_shared(Kernel *kernel, const Survey *survey, Error *error) {
    size_t most = 0;
    VEC_EACH (each, &survey->variables) most += (*each)->space == PTX_SHARED;
    SharedVariable *shared = ARENA_NEW(&kernel->module->arena, SharedVariable, most);
    u64 end = SHARED_RESERVED_BYTES, dynamic_alignment = DYNAMIC_SHARED_ALIGNMENT;
    VEC_EACH (each, &survey->variables) {
        const PtxVariable *variable = *each;
        if (variable->space != PTX_SHARED) continue;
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

static bool measure_frame(Kernel *kernel, Error *error) {
    const PtxBody *body = ptx_body(kernel->function, error);
    u64 end = 0;
    for (u32 i = 0; i < body->variable_count; i++)
        if (body->variables[i]->space == PTX_LOCAL) append(&end, body->variables[i]);
    kernel->local_bytes = (u32)end;
    return fits(kernel, end, MAX_FRAME_BYTES, "local memory", error);
}

static Kernel *prepare(Module *module, const PtxFunction *function, Error *error) {
    Kernel draft = {.module = module, .function = function}, *kernel = NULL;
    Survey survey = {.module = module};
    if (survey_kernel(&survey, function, error) && lay_out_params(&draft, error) &&
        lay_out_shared(&draft, &survey, error) && measure_frame(&draft, error) &&
        allocate_variables(&survey, error)) {
        draft.reachable_count = (u32)survey.functions.count;
        draft.reachable = arena_copy(&module->arena, survey.functions.items,
                                     survey.functions.count * sizeof(const PtxFunction *));
        kernel = arena_copy(&module->arena, &draft, sizeof draft);
        map_put(&module->prepared_kernels, (uintptr_t)function, kernel);
    }
    survey_free(&survey);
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
