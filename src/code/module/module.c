// Linking, function addresses and the life of a module.
#include "code/module/loaded.h"

#include <stdatomic.h>

// Functions have addresses at which no host or device memory can be, apart for each module.
#define FUNCTION_ADDRESSES (MEMORY_ENGINE_WINDOWS / 2)

// Enters a definition, unless a stronger or an earlier one is there.
static bool link_definition(void **slot, const void *definition, PtxLinkage linkage,
                            PtxLinkage present, const char *name, Error *error) {
    if (linkage == PTX_VISIBLE && present == PTX_VISIBLE)
        return error_set(error, "%s is defined in two of the linked units", name);
    if (!*slot || linkage == PTX_VISIBLE) *slot = (void *)definition;
    return true;
}

static bool link_unit(Module *module, const PtxModule *unit, Error *error) {
    for (u32 i = 0; i < unit->function_count; i++) {
        const PtxFunction *function = unit->functions[i];
        if (!function->has_body) continue;
        Names *names = function->linkage ? &module->linked_functions : &module->private_functions;
        void **slot = names_slot(names, text_of(function->name));
        PtxLinkage present = *slot ? ((const PtxFunction *)*slot)->linkage : PTX_EXTERN;
        if (!link_definition(slot, function, function->linkage, present, function->name, error))
            return false;
    }
    for (u32 i = 0; i < unit->variable_count; i++) {
        const PtxVariable *variable = unit->variables[i];
        if (variable->linkage == PTX_EXTERN) continue;
        Names *names = variable->linkage ? &module->linked_variables : &module->private_variables;
        void **slot = names_slot(names, text_of(variable->name));
        PtxLinkage present = *slot ? ((const PtxVariable *)*slot)->linkage : PTX_EXTERN;
        if (!link_definition(slot, variable, variable->linkage, present, variable->name, error))
            return false;
    }
    return true;
}

static void place_functions(Module *module) {
    static _Atomic u64 next_address = FUNCTION_ADDRESSES;
    VEC_EACH (unit, &module->units) {
        for (u32 i = 0; i < (*unit)->function_count; i++) {
            const PtxFunction *function = (*unit)->functions[i];
            if (module_resolve_function(module, function) != function) continue;
            VEC_PUSH(&module->functions, function);
            if (function->is_kernel && function->has_body) VEC_PUSH(&module->kernels, function);
        }
    }
    module->first_function_address =
        atomic_fetch_add(&next_address, module->functions.count * FUNCTION_SPACING);
    VEC_EACH (function, &module->functions)
        map_put(&module->function_positions, (uintptr_t)*function, (void *)function);
}

Module *module_load(int device, const PtxText *units, size_t count, Error *error) {
    Module *module = xalloc(sizeof *module);
    module->device = device;
    pthread_mutex_init(&module->lock, NULL);
    for (size_t i = 0; i < count; i++) {
        PtxModule *unit = ptx_parse(units[i].text, units[i].size, error);
        if (unit) unit->unfused = units[i].unfused;
        if (unit) VEC_PUSH(&module->units, unit);
        if (!unit || !link_unit(module, unit, error)) {
            module_unload(module);
            return NULL;
        }
    }
    place_functions(module);
    return module;
}

static u64 unloads;

u64 module_unloads(void) { return __atomic_load_n(&unloads, __ATOMIC_RELAXED); }

void module_unload(Module *module) {
    __atomic_fetch_add(&unloads, 1, __ATOMIC_RELAXED);
    for (size_t i = 0; i < module->prepared_kernels.capacity; i++) {
        Kernel *kernel = module->prepared_kernels.entries[i].value;
        if (kernel && kernel->free_code) kernel->free_code(kernel->code);
        for (u32 k = 0; kernel && k < STUDY_COUNT; k++)
            if (kernel->studies[k].result) kernel->studies[k].release(kernel->studies[k].result);
    }
    for (size_t i = 0; i < module->allocations.capacity; i++) {
        Allocation *allocation = module->allocations.entries[i].value;
        if (allocation) memory_free(allocation, (Occasion){.call = "the unloading of its module"});
    }
    VEC_EACH (unit, &module->units) ptx_free(*unit);
    VEC_FREE(&module->units);
    VEC_FREE(&module->functions);
    VEC_FREE(&module->kernels);
    VEC_FREE(&module->address_taken);
    names_free(&module->linked_functions);
    names_free(&module->linked_variables);
    names_free(&module->private_functions);
    names_free(&module->private_variables);
    map_free(&module->function_positions);
    map_free(&module->placed_addresses);
    map_free(&module->placed_functions);
    map_free(&module->allocations);
    map_free(&module->prepared_kernels);
    arena_free(&module->arena);
    pthread_mutex_destroy(&module->lock);
    free(module);
}

const PtxFunction *module_resolve_function(const Module *module, const PtxFunction *function) {
    if (function->linkage == PTX_INTERNAL && function->has_body) return function;
    const PtxFunction *definition = names_get(&module->linked_functions, text_of(function->name));
    return definition ? definition : function;
}

const PtxVariable *module_resolve_variable(const Module *module, const PtxVariable *variable) {
    if (variable->linkage == PTX_INTERNAL) return variable;
    const PtxVariable *definition = names_get(&module->linked_variables, text_of(variable->name));
    return definition ? definition : variable;
}

const PtxFunction *const *module_kernels(const Module *module, u32 *count) {
    *count = (u32)module->kernels.count;
    return module->kernels.items;
}
