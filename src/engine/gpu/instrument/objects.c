// The things that a kernel's addresses start from.
#include "engine/gpu/instrument/builder.h"

u32 param_offset_of(const Builder *builder, const PtxVariable *variable) {
    const PtxFunction *function = builder->kernel->function;
    for (u32 i = 0; i < function->param_count; i++)
        if (function->params[i] == variable) return builder->kernel->param_offsets[i];
    return UINT32_MAX;
}

// Shared variables lie as on the CPU engine, less the reserved bytes.
static void place_shared(const Builder *builder, Object *object) {
    const Kernel *kernel = builder->kernel;
    object->offset = kernel->dynamic_shared_offset;
    for (u32 i = 0; i < kernel->shared_count; i++)
        if (kernel->shared[i].variable == object->variable)
            object->offset = kernel->shared[i].offset;
    object->offset -= SHARED_RESERVED_BYTES;
}

static Object new_object(Builder *builder, const PtxVariable *variable) {
    Object object = {variable->space, 0, (u32)variable->size, false, variable};
    if (variable->space == PTX_SHARED) {
        place_shared(builder, &object);
        object.dynamic = variable->linkage == PTX_EXTERN;
    } else if (variable->space == PTX_PARAM) {
        object.offset = param_offset_of(builder, variable);
        if (object.offset == UINT32_MAX) refuse(builder, "takes the address of a call's parameter");
    } else {
        object.offset = (u32)align_up(builder->local.bytes, 16);
        builder->local.bytes = object.offset + object.size;
    }
    if (!builder->refused && object.offset + variable->size > MOST_SPACE_BYTES)
        refuse(builder, "has too much local or shared memory");
    return object;
}

u32 object_for(Builder *builder, const PtxVariable *variable, u32 offset, u32 size) {
    // The whole variable comes before its arrays. All extern arrays are one.
    u32 whole = size ? object_for(builder, variable, 0, 0) : 0;
    if (size) offset += builder->objects.items[whole].offset;
    VEC_EACH (object, &builder->objects) {
        bool same =
            object->variable == variable ||
            (object->dynamic && variable->space == PTX_SHARED && variable->linkage == PTX_EXTERN);
        if (same && (!size || (object->offset == offset && object->size == size)))
            return (u32)(object - builder->objects.items);
    }
    if (builder->objects.count == MOST_OBJECTS) {
        refuse(builder, "has too many arrays");
        return 0;
    }
    Object made =
        size ? (Object){PTX_LOCAL, offset, size, false, variable} : new_object(builder, variable);
    return (u32)VEC_PUSH(&builder->objects, made);
}

u32 root_for(Builder *builder, const PtxVariable *variable, u32 param_offset) {
    InstrumentedKernel *instrumented = builder->instrumented;
    for (u32 i = 0; i < instrumented->root_count; i++)
        if (instrumented->roots[i].variable == variable &&
            instrumented->roots[i].param_offset == param_offset)
            return i;
    if (instrumented->root_count == MOST_ROOTS) return MOST_ROOTS;
    instrumented->roots[instrumented->root_count] =
        (Root){.variable = variable, .param_offset = param_offset};
    return instrumented->root_count++;
}

u64 objects_in(const Builder *builder, PtxSpace space) {
    u64 objects = 0;
    for (u32 i = 0; i < builder->objects.count; i++)
        objects |= (u64)(builder->objects.items[i].space == space) << i;
    return objects;
}
