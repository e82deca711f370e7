// The things that a kernel's addresses start from.
#include "engine/gpu/instrument/builder.h"

u32 param_offset_of(const Draft *draft, const PtxVariable *variable) {
    const PtxFunction *function = draft->kernel->function;
    for (u32 i = 0; i < function->param_count; i++)
        if (function->params[i] == variable) return draft->kernel->param_offsets[i];
    return UINT32_MAX;
}

// Shared variables lie as on the CPU engine, less the reserved bytes.
static void place_shared(const Draft *draft, Object *object) {
    const Kernel *kernel = draft->kernel;
    object->offset = kernel->dynamic_shared_offset;
    for (u32 i = 0; i < kernel->shared_count; i++)
        if (kernel->shared[i].variable == object->variable)
            object->offset = kernel->shared[i].offset;
    object->offset -= SHARED_RESERVED_BYTES;
}

static Object new_object(Draft *draft, const PtxVariable *variable) {
    Object object = {variable->space, 0, (u32)variable->size, false, variable};
    if (variable->space == PTX_SHARED) {
        place_shared(draft, &object);
        object.dynamic = variable->linkage == PTX_EXTERN;
    } else if (variable->space == PTX_PARAM) {
        object.offset = param_offset_of(draft, variable);
        if (object.offset == UINT32_MAX) refuse(draft, "takes the address of a call's parameter");
    } else {
        object.offset = (u32)align_up(draft->local.bytes, 16);
        draft->local.bytes = object.offset + object.size;
    }
    if (!draft->refused && object.offset + variable->size > MOST_SPACE_BYTES)
        refuse(draft, "has too much local or shared memory");
    return object;
}

u32 object_for(Draft *draft, const PtxVariable *variable, u32 offset, u32 size) {
    // The whole variable comes before its arrays. All extern arrays are one.
    u32 whole = size ? object_for(draft, variable, 0, 0) : 0;
    if (size) offset += draft->objects.items[whole].offset;
    VEC_EACH (object, &draft->objects) {
        bool same =
            object->variable == variable ||
            (object->dynamic && variable->space == PTX_SHARED && variable->linkage == PTX_EXTERN);
        if (same && (!size || (object->offset == offset && object->size == size)))
            return (u32)(object - draft->objects.items);
    }
    if (draft->objects.count == MOST_OBJECTS) {
        refuse(draft, "has too many arrays");
        return 0;
    }
    Object made =
        size ? (Object){PTX_LOCAL, offset, size, false, variable} : new_object(draft, variable);
    return (u32)VEC_PUSH(&draft->objects, made);
}

u32 root_for(Draft *draft, const PtxVariable *variable, u32 param_offset) {
    Twin *twin = draft->twin;
    for (u32 i = 0; i < twin->root_count; i++)
        if (twin->roots[i].variable == variable && twin->roots[i].param_offset == param_offset)
            return i;
    if (twin->root_count == MOST_ROOTS) return MOST_ROOTS;
    twin->roots[twin->root_count] = (Root){.variable = variable, .param_offset = param_offset};
    return twin->root_count++;
}

u64 objects_in(const Draft *draft, PtxSpace space) {
    u64 objects = 0;
    for (u32 i = 0; i < draft->objects.count; i++)
        objects |= (u64)(draft->objects.items[i].space == space) << i;
    return objects;
}
