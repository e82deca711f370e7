// The addresses of a module's functions.
#include "code/module/loaded.h"

static u64 placed_address(const Module *module, const PtxFunction *function) {
    return (uintptr_t)map_get(&module->placed_addresses,
                              (uintptr_t)module_resolve_function(module, function));
}

u64 module_function_address(Module *module, const PtxFunction *function) {
    if (placed_address(module, function)) return placed_address(module, function);
    const PtxFunction **position =
        map_get(&module->function_positions, (uintptr_t)module_resolve_function(module, function));
    if (!position) return 0;
    return module->first_function_address +
           (u64)(position - module->functions.items) * FUNCTION_SPACING;
}

const PtxFunction *module_function_at(Module *module, u64 address) {
    const PtxFunction *placed = map_get(&module->placed_functions, address);
    if (placed) return placed;
    u64 offset = address - module->first_function_address, index = offset / FUNCTION_SPACING;
    if (offset % FUNCTION_SPACING || index >= module->functions.count) return NULL;
    return module->functions.items[index];
}

void module_place_functions(Module *module, u64 (*read)(const char *name, u64 offset)) {
    VEC_EACH (unit, &module->units) {
        for (u32 i = 0; i < (*unit)->variable_count; i++) {
            const PtxVariable *variable = (*unit)->variables[i];
            for (u32 j = 0; j < variable->relocation_count; j++) {
                const PtxRelocation *relocation = &variable->relocations[j];
                if (!relocation->function || relocation->size != sizeof(u64) ||
                    placed_address(module, relocation->function))
                    continue;
                const PtxFunction *function = module_resolve_function(module, relocation->function);
                u64 address = read(variable->name, relocation->offset);
                if (!address) continue;
                map_put(&module->placed_addresses, (uintptr_t)function, memory_pointer(address));
                map_put(&module->placed_functions, address, (void *)function);
            }
        }
    }
}

bool module_takes_address(Module *module, const PtxFunction *function) {
    VEC_EACH (taken, &module->address_taken)
        if (*taken == function) return true;
    return false;
}

// A function without a body stands in a table for one that is pure virtual.
bool module_targets_are_placed(Module *module) {
    VEC_EACH (function, &module->address_taken)
        if (!(*function)->is_kernel && (*function)->has_body && !placed_address(module, *function))
            return false;
    return true;
}
