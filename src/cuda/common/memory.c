// Allocating and freeing, and questions about pointers.
#include "check/access/lifetime.h"
#include "cuda/common/api.h"
#include "device/capture.h"
#include "device/launch_options.h"
#include "device/pool.h"

enum { PITCH_ALIGNMENT = 512, HOST_MAPPED = 2 };

static Status allocate(MemoryKind kind, u64 *result, u64 size, u32 flags) {
    REQUIRE(result, "it has nowhere to put the pointer; pass its address, as in &pointer");
    TRY(capture_forbid_unsafe());
    TRY(device_allocate(kind, device_current()->index, size, result));
    if (*result) memory_near(*result)->api_flags = flags;
    return STATUS_OK;
}

Status api_malloc(u64 *result, size_t size) { return allocate(MEMORY_DEVICE, result, size, 0); }

static u64 product(u64 a, u64 b) { return b && a > INT64_MAX / b ? INT64_MAX : a * b; }

Status api_malloc_pitch(u64 *result, size_t *pitch, size_t width, size_t height) {
    REQUIRE_POINTER(pitch);
    *pitch = align_up(width, PITCH_ALIGNMENT);
    TRY(allocate(MEMORY_DEVICE, result, product(*pitch, height), 0));
    if (*result && *pitch > width && height > 1)
        memory_near(*result)->pitch = (Pitch){*pitch, width};
    return STATUS_OK;
}

Status api_malloc_3d(PitchedPointer *result, Extent extent) {
    REQUIRE_POINTER(result);
    result->width = extent.width;
    result->height = extent.height;
    return api_malloc_pitch(&result->address, &result->pitch, extent.width,
                            product(extent.height, extent.depth));
}

Status api_malloc_managed(u64 *result, size_t size, u32 flags) {
    REQUIRE(flags == 1 || flags == 2, "its flags must be cudaMemAttachGlobal or cudaMemAttachHost");
    return allocate(MEMORY_MANAGED, result, size, flags);
}

Status api_host_alloc(u64 *result, size_t size, u32 flags) {
    TRY(option_check_flags(OPTIONS_HOST_ALLOC_FLAGS, flags));
    return allocate(MEMORY_PINNED, result, size, flags | HOST_MAPPED);
}

Status api_free(u64 address) {
    device_current();
    return device_free(address, MEMORY_KIND_BIT(MEMORY_DEVICE) | MEMORY_KIND_BIT(MEMORY_MANAGED));
}

Allocation *allocation_at(u64 address) {
    Allocation *allocation = memory_near(address);
    return allocation && memory_holds(allocation, address, 1) ? allocation : NULL;
}

Status api_host_register(u64 address, size_t size, u32 flags) {
    TRY(option_check_flags(OPTIONS_HOST_REGISTER_FLAGS, flags));
    REQUIRE(address && size, "the range is null or empty");
    const Allocation *known = allocation_at(address);
    if (known && known->kind == MEMORY_PINNED) return call_fail(STATUS_INVALID_VALUE);
    REQUIRE(memory_range_is_host(address, size), "the range is not the program's own host memory");
    Allocation *allocation =
        memory_register(address, size, device_current()->index, call_occasion());
    if (!allocation) return call_fail(STATUS_HOST_MEMORY_ALREADY_REGISTERED);
    allocation->api_flags = flags | HOST_MAPPED;
    if (memory_is_read_only(allocation)) launch_watch_read_only();
    host_buffer_registered(allocation);
    return STATUS_OK;
}

Status api_host_unregister(u64 address) {
    if (!allocation_at(address))
        return call_misuse(STATUS_HOST_MEMORY_NOT_REGISTERED, "the memory is not registered");
    return device_free(address, MEMORY_KIND_BIT(MEMORY_REGISTERED));
}

MemoryType memory_type_of(const Allocation *allocation) {
    if (!allocation) return TYPE_UNREGISTERED;
    if (allocation->kind == MEMORY_MANAGED) return TYPE_MANAGED;
    return memory_host_visible(allocation) ? TYPE_HOST : TYPE_DEVICE;
}

// Programs find out whether memory is pinned by calling these two.
Status api_host_get_device_pointer(u64 *result, u64 address, u32 flags) {
    REQUIRE_NO_FLAGS(flags);
    const Allocation *allocation = allocation_at(address);
    if (!allocation || !memory_host_visible(allocation)) return call_fail(STATUS_INVALID_VALUE);
    GIVE(result, address);
}

Status api_host_get_flags(u32 *flags, u64 address) {
    if (memory_type_of(allocation_at(address)) != TYPE_HOST) return call_fail(STATUS_INVALID_VALUE);
    GIVE(flags, allocation_at(address)->api_flags);
}

Status api_pointer_get_attributes(PointerAttributes *attributes, u64 address) {
    enum { NO_DEVICE = -2 };
    const Allocation *allocation = allocation_at(address);
    MemoryType type = memory_type_of(allocation);
    GIVE(attributes,
         ((PointerAttributes){type, allocation ? allocation->device : NO_DEVICE,
                              allocation ? address : 0, type == TYPE_DEVICE ? 0 : address}));
}

Status api_mem_get_info(size_t *free_bytes, size_t *total) {
    u64 all = profile_current()->memory_bytes;
    if (total) *total = all;
    if (free_bytes) *free_bytes = all - memory_in_use(MEMORY_DEVICE, device_current()->index);
    return STATUS_OK;
}

// Advice moves no data here.
static Status check_advice(u64 address, size_t size, MemoryLocation where) {
    const Allocation *allocation = allocation_at(address);
    REQUIRE(memory_type_of(allocation) == TYPE_MANAGED, "the memory is not managed memory");
    REQUIRE(memory_holds(allocation, address, size),
            "%zu bytes reach past the end of the allocation", size);
    return where.type == LOCATION_DEVICE ? device_check(where.id) : STATUS_OK;
}

static MemoryLocation location_of(int device) {
    return (MemoryLocation){device < 0 ? 0 : LOCATION_DEVICE, device};
}

Status api_mem_prefetch_async_v2(u64 address, size_t size, MemoryLocation where, u32 flags,
                                 Stream *stream) {
    REQUIRE_NO_FLAGS(flags);
    TRY(check_advice(address, size, where));
    return stream_find(&stream);
}

// Before CUDA 13 the arguments after the size are a device and a stream.
Status api_mem_prefetch_async(u64 address, size_t size, MemoryLocation where, u64 fourth,
                              Stream *stream) {
    if (call_runtime_version() < 13)
        return api_mem_prefetch_async_v2(address, size, location_of(where.type), 0,
                                         (Stream *)memory_pointer(fourth));
    return api_mem_prefetch_async_v2(address, size, where, (u32)fourth, stream);
}

Status api_mem_advise_v2(u64 address, size_t size, int advice, MemoryLocation where) {
    enum { UNSET_READ_MOSTLY = 2 };
    TRY(option_check(OPTIONS_ADVICE, (u32)advice));
    return check_advice(address, size, advice <= UNSET_READ_MOSTLY ? (MemoryLocation){0} : where);
}

Status api_mem_advise(u64 address, size_t size, int advice, MemoryLocation where) {
    return api_mem_advise_v2(address, size, advice,
                             call_runtime_version() < 13 ? location_of(where.type) : where);
}

Status api_stream_attach_mem_async(Stream *stream, u64 address, size_t size, u32 flags) {
    TRY(option_check(OPTIONS_ATTACHMENTS, flags));
    TRY(check_advice(address, size, (MemoryLocation){0}));
    return stream_find(&stream);
}

Status api_get_symbol_address(u64 *address, const void *symbol) {
    Allocation *variable;
    TRY(variable_find(symbol, &variable));
    GIVE(address, variable->base);
}

Status api_get_symbol_size(size_t *size, const void *symbol) {
    Allocation *variable;
    TRY(variable_find(symbol, &variable));
    GIVE(size, variable->size);
}
