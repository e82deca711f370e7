#include "code/module/binding.h"

#include "code/module/loaded.h"
#include "code/ptx/parser.h"

// A name that no unit has is in an empty one.
static const ParsedUnit *unit_at(const Module *module, u64 unit) {
    static const ParsedUnit empty;
    return unit - 1 < module->units.count ? (const ParsedUnit *)module->units.items[unit - 1]
                                          : &empty;
}

u32 module_unit_of_variable(Module *module, const Allocation *allocation) {
    u32 found = 0;
    pthread_mutex_lock(&module->lock);
    for (u32 unit = 1; !found && unit <= module->units.count; unit++) {
        void *variable = names_get(&unit_at(module, unit)->variables, text_of(allocation->name));
        if (variable && map_get(&module->allocations, (uintptr_t)variable) == allocation)
            found = unit;
    }
    pthread_mutex_unlock(&module->lock);
    return found;
}

u32 module_unit_of_function(const Module *module, const PtxFunction *function) {
    u32 unit = 1;
    while (module->units.items[unit - 1] != function->module) unit++;
    return unit;
}

void module_move_functions(Module *module) {
    module->first_function_address += MEMORY_ENGINE_WINDOWS / 4;
}

void module_bind_variable(Module *module, u64 unit, const char *name, Allocation *allocation) {
    const PtxVariable *variable = names_get(&unit_at(module, unit)->variables, text_of(name));
    if (variable && allocation->live && allocation->size == variable->size)
        map_put(&module->allocations, (uintptr_t)variable, allocation);
}

u64 module_take_address(Module *module, u64 unit, const char *name) {
    const PtxFunction *function = names_get(&unit_at(module, unit)->functions, text_of(name));
    if (!function) return 0;
    VEC_PUSH(&module->address_taken, function);
    return module_function_address(module, function);
}
