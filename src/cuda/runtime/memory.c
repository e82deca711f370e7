// Allocating and freeing, and questions about pointers.
#include "check/access/lifetime.h"
#include "cuda/runtime/runtime.h"
#include "device/capture.h"
#include "device/pool.h"

enum { PITCH_ALIGNMENT = 512, HOST_MAPPED = 2 };

static Status allocate(MemoryKind kind, u64 *result, u64 size, u32 flags) {
    REQUIRE(result, "it has nowhere to put the pointer; pass its address, as in &pointer");
    TRY(capture_forbid_unsafe());
    TRY(device_allocate(kind, device_current()->index, size, result));
    if (*result) memory_near(*result)->api_flags = flags;
    return STATUS_OK;
}

EXPORT Status cudaMalloc(u64 *result, size_t size) {
    RUNTIME_CALL();
    return allocate(MEMORY_DEVICE, result, size, 0);
}

static u64 product(u64 a, u64 b) { return b && a > INT64_MAX / b ? INT64_MAX : a * b; }

EXPORT Status cudaMallocPitch(u64 *result, size_t *pitch, size_t width, size_t height) {
    RUNTIME_CALL();
    REQUIRE_POINTER(pitch);
    *pitch = align_up(width, PITCH_ALIGNMENT);
    return allocate(MEMORY_DEVICE, result, product(*pitch, height), 0);
}

EXPORT Status cudaMalloc3D(PitchedPointer *result, Extent extent) {
    RUNTIME_CALL();
    REQUIRE_POINTER(result);
    result->width = extent.width;
    result->height = extent.height;
    return cudaMallocPitch(&result->address, &result->pitch, extent.width,
                           product(extent.height, extent.depth));
}

EXPORT Status cudaMallocManaged(u64 *result, size_t size, u32 flags) {
    RUNTIME_CALL();
    REQUIRE(flags == 1 || flags == 2, "its flags must be cudaMemAttachGlobal or cudaMemAttachHost");
    return allocate(MEMORY_MANAGED, result, size, flags);
}

EXPORT Status cudaHostAlloc(u64 *result, size_t size, u32 flags) {
    RUNTIME_CALL();
    REQUIRE_FLAGS(flags, 7);
    return allocate(MEMORY_PINNED, result, size, flags | HOST_MAPPED);
}

EXPORT Status cudaMallocHost(u64 *result, size_t size) {
    RUNTIME_CALL();
    return cudaHostAlloc(result, size, 0);
}

EXPORT Status cudaFree(u64 address) {
    RUNTIME_CALL();
    device_current();
    return device_free(address, MEMORY_KIND_BIT(MEMORY_DEVICE) | MEMORY_KIND_BIT(MEMORY_MANAGED));
}

EXPORT Status cudaFreeHost(u64 address) {
    RUNTIME_CALL();
    return device_free(address, MEMORY_KIND_BIT(MEMORY_PINNED));
}

Allocation *allocation_at(u64 address) {
    Allocation *allocation = memory_near(address);
    return allocation && memory_holds(allocation, address, 1) ? allocation : NULL;
}

EXPORT Status cudaHostRegister(u64 address, size_t size, u32 flags) {
    RUNTIME_CALL();
    REQUIRE_FLAGS(flags, 15);
    REQUIRE(address && size, "the range is null or empty");
    const Allocation *known = allocation_at(address);
    if (known && known->kind == MEMORY_PINNED) return call_fail(STATUS_INVALID_VALUE);
    REQUIRE(memory_range_is_host(address, size), "the range is not the program's own host memory");
    Allocation *allocation =
        memory_register(address, size, device_current()->index, call_occasion());
    if (!allocation) return call_fail(STATUS_HOST_MEMORY_ALREADY_REGISTERED);
    allocation->api_flags = flags | HOST_MAPPED;
    return STATUS_OK;
}

EXPORT Status cudaHostUnregister(u64 address) {
    RUNTIME_CALL();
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
EXPORT Status cudaHostGetDevicePointer(u64 *result, u64 address, u32 flags) {
    RUNTIME_CALL();
    REQUIRE_FLAGS(flags, 0);
    const Allocation *allocation = allocation_at(address);
    if (!allocation || !memory_host_visible(allocation)) return call_fail(STATUS_INVALID_VALUE);
    GIVE(result, address);
}

EXPORT Status cudaHostGetFlags(u32 *flags, u64 address) {
    RUNTIME_CALL();
    if (memory_type_of(allocation_at(address)) != TYPE_HOST) return call_fail(STATUS_INVALID_VALUE);
    GIVE(flags, allocation_at(address)->api_flags);
}

typedef struct PointerAttributes {
    MemoryType type;
    int device;
    u64 on_device, on_host;
} PointerAttributes;

EXPORT Status cudaPointerGetAttributes(PointerAttributes *attributes, u64 address) {
    enum { NO_DEVICE = -2 };
    RUNTIME_CALL();
    const Allocation *allocation = allocation_at(address);
    MemoryType type = memory_type_of(allocation);
    GIVE(attributes,
         ((PointerAttributes){type, allocation ? allocation->device : NO_DEVICE,
                              allocation ? address : 0, type == TYPE_DEVICE ? 0 : address}));
}

EXPORT Status cudaMemGetInfo(size_t *free_bytes, size_t *total) {
    RUNTIME_CALL();
    u64 all = profile_current()->memory_bytes;
    if (total) *total = all;
    if (free_bytes) *free_bytes = all - memory_in_use(MEMORY_DEVICE, device_current()->index);
    return STATUS_OK;
}

// Advice moves no data here.
static Status check_advice(u64 address, size_t size, Location where) {
    const Allocation *allocation = allocation_at(address);
    REQUIRE(memory_type_of(allocation) == TYPE_MANAGED, "the memory is not managed memory");
    REQUIRE(memory_holds(allocation, address, size),
            "%zu bytes reach past the end of the allocation", size);
    return where.type == LOCATION_DEVICE ? device_check(where.id) : STATUS_OK;
}

static Location location_of(int device) {
    return (Location){device < 0 ? 0 : LOCATION_DEVICE, device};
}

EXPORT Status cudaMemPrefetchAsync_v2(u64 address, size_t size, Location where, u32 flags,
                                      Stream *stream) {
    RUNTIME_CALL();
    REQUIRE_FLAGS(flags, 0);
    TRY(check_advice(address, size, where));
    return stream_find(&stream);
}

// Before CUDA 13 the arguments after the size are a device and a stream.
EXPORT Status cudaMemPrefetchAsync(u64 address, size_t size, Location where, void *fourth,
                                   Stream *stream) {
    RUNTIME_CALL();
    if (call_runtime_version() < 13)
        return cudaMemPrefetchAsync_v2(address, size, location_of(where.type), 0, fourth);
    return cudaMemPrefetchAsync_v2(address, size, where, (u32)(uintptr_t)fourth, stream);
}

EXPORT Status cudaMemAdvise_v2(u64 address, size_t size, int advice, Location where) {
    enum { UNSET_READ_MOSTLY = 2, LAST = 6 };
    RUNTIME_CALL();
    REQUIRE(advice > 0 && advice <= LAST, "%d is no cudaMemoryAdvise", advice);
    return check_advice(address, size, advice <= UNSET_READ_MOSTLY ? (Location){0} : where);
}

EXPORT Status cudaMemAdvise(u64 address, size_t size, int advice, Location where) {
    RUNTIME_CALL();
    return cudaMemAdvise_v2(address, size, advice,
                            call_runtime_version() < 13 ? location_of(where.type) : where);
}

EXPORT Status cudaStreamAttachMemAsync(Stream *stream, u64 address, size_t size, u32 flags) {
    RUNTIME_CALL();
    REQUIRE(flags == 1 || flags == 2 || flags == 4, "%#x is not one of the cudaMemAttach flags",
            flags);
    TRY(check_advice(address, size, (Location){0}));
    return stream_find(&stream);
}
