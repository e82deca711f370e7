// The memory of .global and .const variables, which each gets when it is first needed.
#include "code/module/loaded.h"
#include "code/ptx/lasting.h"

typedef VEC(const PtxVariable *) Variables;

// A new allocation's variable is added to `unrelocated`.
static Allocation *allocate(Module *module, const PtxVariable *variable, Variables *unrelocated) {
    variable = module_resolve_variable(module, variable);
    if (variable->linkage == PTX_EXTERN) return NULL;
    if (variable->space != PTX_GLOBAL && variable->space != PTX_CONST) return NULL;
    Allocation *allocation = map_get(&module->allocations, (uintptr_t)variable);
    if (allocation) return allocation;

    MemoryKind kind = variable->space == PTX_CONST ? MEMORY_CONSTANT : MEMORY_VARIABLE;
    allocation =
        memory_allocate(variable->managed ? MEMORY_MANAGED : kind, module->device, variable->size,
                        lasting_text(text_of(variable->name)), (Occasion){0});
    if (!allocation) return NULL;
    if (variable->initial_size) memcpy(allocation->data, variable->initial, variable->initial_size);
    map_put(&module->allocations, (uintptr_t)variable, allocation);
    VEC_PUSH(unrelocated, variable);
    return allocation;
}

static void relocate(Module *module, const PtxVariable *variable, Variables *unrelocated) {
    const Allocation *allocation = map_get(&module->allocations, (uintptr_t)variable);
    for (u32 i = 0; i < variable->relocation_count; i++) {
        const PtxRelocation *relocation = &variable->relocations[i];
        u64 address;
        if (relocation->function) {
            address = module_function_address(module, relocation->function);
        } else {
            const Allocation *target = allocate(module, relocation->variable, unrelocated);
            address = target ? target->base : 0;
        }
        address = (address + (u64)relocation->addend) >> relocation->first_byte * 8;
        memcpy(allocation->data + relocation->offset, &address, relocation->size);
    }
}

Allocation *variable_allocation(Module *module, const PtxVariable *variable) {
    Variables unrelocated = {0};
    Allocation *allocation = allocate(module, variable, &unrelocated);
    while (unrelocated.count)
        relocate(module, unrelocated.items[--unrelocated.count], &unrelocated);
    VEC_FREE(&unrelocated);
    return allocation;
}

static Allocation *locked_allocation(Module *module, const PtxVariable *variable) {
    pthread_mutex_lock(&module->lock);
    Allocation *allocation = variable_allocation(module, variable);
    pthread_mutex_unlock(&module->lock);
    return allocation;
}

Allocation *module_variable(Module *module, const char *name) {
    const PtxVariable *variable = names_get(&module->linked_variables, text_of(name));
    if (!variable) variable = names_get(&module->private_variables, text_of(name));
    return variable ? locked_allocation(module, variable) : NULL;
}

u64 module_variable_address(Module *module, const PtxVariable *variable) {
    const Allocation *allocation = locked_allocation(module, variable);
    return allocation ? allocation->base : 0;
}
