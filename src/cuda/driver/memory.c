// The driver's allocations, copies and pointers.
#include "cuda/common/array.h"
#include "cuda/driver/driver.h"

#include <string.h>

static Status adopted(Status status, const u64 *address) {
    if (!status && *address) context_adopt(*address);
    return status;
}

Status driver_mem_alloc(u64 *address, size_t size) {
    REQUIRE(size, "the size is 0");
    return adopted(api_malloc(address, size), address);
}

Status driver_mem_alloc_managed(u64 *address, size_t size, u32 flags) {
    REQUIRE(size, "the size is 0");
    return adopted(api_malloc_managed(address, size, flags), address);
}

Status driver_mem_alloc_pitch(u64 *address, size_t *pitch, size_t width, size_t height,
                              u32 element) {
    REQUIRE(element == 4 || element == 8 || element == 16,
            "an element has 4, 8 or 16 bytes, not %u", element);
    return adopted(api_malloc_pitch(address, pitch, width, height), address);
}

Status driver_mem_host_alloc(u64 *address, size_t size, u32 flags) {
    return adopted(api_host_alloc(address, size, flags), address);
}

Status driver_mem_get_address_range(u64 *base, size_t *size, u64 address) {
    const Allocation *allocation = allocation_at(address);
    if (!allocation) return call_fail(STATUS_SYMBOL_NOT_FOUND);
    if (base) *base = allocation->base;
    if (size) *size = allocation->size;
    return STATUS_OK;
}

// Every attribute of memory that CUDA does not know is zero.
static Status give_attribute(void *result, int attribute, u64 address,
                             const Allocation *allocation) {
    static const Allocation none;
    const Allocation *of = allocation ? allocation : &none;
    MemoryType type = memory_type_of(allocation);
    u64 value;
    REQUIRE_POINTER(result);
    switch (attribute) {
    case POINTER_CONTEXT: value = (uintptr_t)device_at(of->device)->primary; break;
    case POINTER_TYPE: value = MIN(type, TYPE_DEVICE); break;
    case POINTER_ON_DEVICE: value = address; break;
    case POINTER_ON_HOST: value = type == TYPE_DEVICE ? 0 : address; break;
    case POINTER_ID: value = of->serial; break;
    case POINTER_MANAGED: value = type == TYPE_MANAGED; break;
    case POINTER_DEVICE: value = (u64)of->device; break;
    case POINTER_START: value = of->base; break;
    case POINTER_SIZE: value = of->size; break;
    case POINTER_MAPPED: value = 1; break;
    case POINTER_POOL: value = (uintptr_t)of->api_owner; break;
    default: return call_unsupported("pointer attribute %d", attribute);
    }
    bool narrow = attribute == POINTER_TYPE || attribute == POINTER_MANAGED ||
                  attribute == POINTER_DEVICE || attribute == POINTER_MAPPED;
    memcpy(result, &(u64){allocation ? value : 0}, narrow ? sizeof(u32) : sizeof(u64));
    return STATUS_OK;
}

Status driver_pointer_get_attribute(void *result, int attribute, u64 address) {
    const Allocation *allocation = allocation_at(address);
    return allocation ? give_attribute(result, attribute, address, allocation)
                      : call_fail(STATUS_INVALID_VALUE);
}

Status driver_pointer_get_attributes(u32 count, const int *attributes, void **results,
                                     u64 address) {
    REQUIRE(attributes && results, "a list is null");
    for (u32 i = 0; i < count; i++)
        TRY(give_attribute(results[i], attributes[i], address, allocation_at(address)));
    return STATUS_OK;
}

Status work_of_context_copy(u64 to, const Context *target, u64 from, const Context *source,
                            size_t size, Work *work) {
    TRY(handle_check(target, HANDLE_CONTEXT));
    TRY(handle_check(source, HANDLE_CONTEXT));
    return work_of_peer_copy(to, target->handle.device, from, source->handle.device, size, work);
}

static CopySide side_of(DriverMemory memory, Extent position, size_t pitch, size_t height) {
    if (memory.type == DRIVER_TYPE_ARRAY)
        return (CopySide){.array = memory.array, .position = position};
    u64 address = memory.type == DRIVER_TYPE_HOST ? memory.host : memory.device;
    return (CopySide){NULL, position, {address, pitch, 0, height}};
}

// A side that claims to be on the host may be anywhere. On a GPU, the driver has judged the rest.
static Status check_side(const DriverMemory *memory, const char *side) {
    REQUIRE(memory->type >= DRIVER_TYPE_HOST && memory->type <= DRIVER_TYPE_UNIFIED,
            "the %s's memory type is %d, which is no CUmemorytype", side, memory->type);
    REQUIRE(memory->type != DRIVER_TYPE_DEVICE || memory_near(memory->device) ||
                !memory_holds_bytes(),
            "the %s's memory type is device, but its address is not", side);
    return STATUS_OK;
}

Status work_of_driver_3d(const DriverCopy3D *copy, Work *work) {
    REQUIRE_POINTER(copy);
    const DriverSide3D *from = &copy->from, *to = &copy->to;
    if (copy->extent.width && copy->extent.height && copy->extent.depth) {
        TRY(check_side(&from->memory, "source"));
        TRY(check_side(&to->memory, "destination"));
    }
    Copy3D same = {side_of(from->memory, from->position, from->pitch, from->height),
                   side_of(to->memory, to->position, to->pitch, to->height), copy->extent,
                   COPY_INFERRED};
    return work_of_copy_3d(&same, true, work);
}

static DriverSide3D driver_side_of(const CopySide *side) {
    u64 address = side->memory.address;
    const Allocation *allocation = memory_near(address);
    DriverMemory memory = {DRIVER_TYPE_HOST, .host = address};
    if (allocation && !memory_host_visible(allocation))
        memory = (DriverMemory){DRIVER_TYPE_DEVICE, .device = address};
    return (DriverSide3D){
        .memory = memory, .pitch = side->memory.pitch, .height = side->memory.height};
}

Status driver_memcpy_node_get_params(const Node *node, DriverCopy3D *result) {
    Copy3D copy;
    TRY(api_graph_memcpy_node_get_params(node, &copy));
    GIVE(result,
         ((DriverCopy3D){driver_side_of(&copy.from), driver_side_of(&copy.to), copy.extent}));
}

static DriverSide3D with_depth(const DriverSide2D *side) {
    return (DriverSide3D){
        .position = {side->x, side->y, 0}, .memory = side->memory, .pitch = side->pitch};
}

Status work_of_driver_2d(const DriverCopy2D *copy, Work *work) {
    REQUIRE_POINTER(copy);
    DriverCopy3D same = {
        with_depth(&copy->from), with_depth(&copy->to), {copy->width, copy->height, 1}};
    return work_of_driver_3d(&same, work);
}
