// The driver's allocations, copies and pointers.
#include "cuda/driver/driver.h"
#include "cuda/runtime/array.h"

#include <string.h>

static Status adopted(Status status, const u64 *address) {
    if (!status && *address) context_adopt(*address);
    return status;
}

EXPORT Status cuMemAlloc_v2(u64 *address, size_t size) {
    DRIVER_CALL(NEEDS_CONTEXT);
    REQUIRE(size, "the size is 0");
    return adopted(cudaMalloc(address, size), address);
}

EXPORT Status cuMemAllocManaged(u64 *address, size_t size, u32 flags) {
    DRIVER_CALL(NEEDS_CONTEXT);
    REQUIRE(size, "the size is 0");
    return adopted(cudaMallocManaged(address, size, flags), address);
}

EXPORT Status cuMemAllocPitch_v2(u64 *address, size_t *pitch, size_t width, size_t height,
                                 u32 element) {
    DRIVER_CALL(NEEDS_CONTEXT);
    REQUIRE(element == 4 || element == 8 || element == 16,
            "an element has 4, 8 or 16 bytes, not %u", element);
    return adopted(cudaMallocPitch(address, pitch, width, height), address);
}

EXPORT Status cuMemHostAlloc(u64 *address, size_t size, u32 flags) {
    DRIVER_CALL(NEEDS_CONTEXT);
    return adopted(cudaHostAlloc(address, size, flags), address);
}

EXPORT Status cuMemAllocHost_v2(u64 *address, size_t size) {
    DRIVER_CALL(NEEDS_CONTEXT);
    return cuMemHostAlloc(address, size, 0);
}

SAME_AS_RUNTIME(cuMemFree_v2, cudaFree, NEEDS_INIT)
SAME_AS_RUNTIME(cuMemFreeHost, cudaFreeHost, NEEDS_INIT)
SAME_AS_RUNTIME(cuMemGetInfo_v2, cudaMemGetInfo, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuMemHostRegister_v2, cudaHostRegister, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuMemHostUnregister, cudaHostUnregister, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuMemHostGetDevicePointer_v2, cudaHostGetDevicePointer, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuMemHostGetFlags, cudaHostGetFlags, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuMemPrefetchAsync_v2, cudaMemPrefetchAsync_v2, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuMemAdvise_v2, cudaMemAdvise_v2, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuMemAllocAsync, cudaMallocAsync, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuMemAllocFromPoolAsync, cudaMallocFromPoolAsync, NEEDS_INIT)
SAME_AS_RUNTIME(cuMemFreeAsync, cudaFreeAsync, NEEDS_INIT)
SAME_AS_RUNTIME(cuDeviceGetDefaultMemPool, cudaDeviceGetDefaultMemPool, NEEDS_INIT)
SAME_AS_RUNTIME(cuDeviceGetMemPool, cudaDeviceGetMemPool, NEEDS_INIT)
SAME_AS_RUNTIME(cuDeviceSetMemPool, cudaDeviceSetMemPool, NEEDS_INIT)
SAME_AS_RUNTIME(cuMemPoolCreate, cudaMemPoolCreate, NEEDS_INIT)
SAME_AS_RUNTIME(cuMemPoolDestroy, cudaMemPoolDestroy, NEEDS_INIT)
SAME_AS_RUNTIME(cuMemPoolTrimTo, cudaMemPoolTrimTo, NEEDS_INIT)
SAME_AS_RUNTIME(cuMemPoolGetAttribute, cudaMemPoolGetAttribute, NEEDS_INIT)
SAME_AS_RUNTIME(cuMemPoolSetAttribute, cudaMemPoolSetAttribute, NEEDS_INIT)
SAME_AS_RUNTIME(cuMemPoolGetAccess, cudaMemPoolGetAccess, NEEDS_INIT)
SAME_AS_RUNTIME(cuMemPoolSetAccess, cudaMemPoolSetAccess, NEEDS_INIT)

EXPORT Status cuMemGetAddressRange_v2(u64 *base, size_t *size, u64 address) {
    DRIVER_CALL(NEEDS_CONTEXT);
    const Allocation *allocation = allocation_at(address);
    if (!allocation) return call_fail(STATUS_SYMBOL_NOT_FOUND);
    if (base) *base = allocation->base;
    if (size) *size = allocation->size;
    return STATUS_OK;
}

// Numbered as CUpointer_attribute.
enum {
    OF_CONTEXT = 1,
    OF_TYPE,
    OF_DEVICE_POINTER,
    OF_HOST_POINTER,
    OF_ID = 7,
    OF_MANAGED,
    OF_DEVICE,
    OF_START = 11,
    OF_SIZE,
    OF_MAPPED,
    OF_POOL = 17
};

// Every attribute of memory that CUDA does not know is zero.
static Status give_attribute(void *result, int attribute, u64 address,
                             const Allocation *allocation) {
    static const Allocation none;
    const Allocation *of = allocation ? allocation : &none;
    MemoryType type = memory_type_of(allocation);
    u64 value;
    REQUIRE_POINTER(result);
    switch (attribute) {
    case OF_CONTEXT: value = (uintptr_t)device_at(of->device)->primary; break;
    case OF_TYPE: value = MIN(type, TYPE_DEVICE); break;
    case OF_DEVICE_POINTER: value = address; break;
    case OF_HOST_POINTER: value = type == TYPE_DEVICE ? 0 : address; break;
    case OF_ID: value = of->serial; break;
    case OF_MANAGED: value = type == TYPE_MANAGED; break;
    case OF_DEVICE: value = (u64)of->device; break;
    case OF_START: value = of->base; break;
    case OF_SIZE: value = of->size; break;
    case OF_MAPPED: value = 1; break;
    case OF_POOL: value = (uintptr_t)of->api_owner; break;
    default: return call_unsupported("pointer attribute %d", attribute);
    }
    bool narrow = attribute == OF_TYPE || attribute == OF_MANAGED || attribute == OF_DEVICE ||
                  attribute == OF_MAPPED;
    memcpy(result, &(u64){allocation ? value : 0}, narrow ? sizeof(u32) : sizeof(u64));
    return STATUS_OK;
}

EXPORT Status cuPointerGetAttribute(void *result, int attribute, u64 address) {
    DRIVER_CALL(NEEDS_INIT);
    const Allocation *allocation = allocation_at(address);
    return allocation ? give_attribute(result, attribute, address, allocation)
                      : call_fail(STATUS_INVALID_VALUE);
}

EXPORT Status cuPointerGetAttributes(u32 count, const int *attributes, void **results,
                                     u64 address) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE(attributes && results, "a list is null");
    for (u32 i = 0; i < count; i++)
        TRY(give_attribute(results[i], attributes[i], address, allocation_at(address)));
    return STATUS_OK;
}

#define TRANSFER(name, make, stream, asynchronous, ...)                                            \
    EXPORT Status name(__VA_ARGS__) {                                                              \
        DRIVER_CALL(NEEDS_CONTEXT);                                                                \
        Work made, *work = &made;                                                                  \
        TRY(make);                                                                                 \
        return submit_transfer(work, stream, asynchronous);                                        \
    }
// Defines a call and its Async form. `make` fills in `work`.
#define TRANSFERS(name, async_name, make, ...)                                                     \
    TRANSFER(name, make, NULL, false, __VA_ARGS__)                                                 \
    TRANSFER(async_name, make, stream, true, __VA_ARGS__, Stream *stream)

#define COPIES(name, version, direction)                                                           \
    TRANSFERS(name##version, name##Async##version, work_of_copy(to, from, size, direction, work),  \
              u64 to, u64 from, size_t size)
COPIES(cuMemcpy, , COPY_INFERRED)
COPIES(cuMemcpyHtoD, _v2, COPY_HOST_TO_DEVICE)
COPIES(cuMemcpyDtoH, _v2, COPY_DEVICE_TO_HOST)
COPIES(cuMemcpyDtoD, _v2, COPY_DEVICE_TO_DEVICE)

static Status work_of_peer_copy(u64 to, const Context *target, u64 from, const Context *source,
                                size_t size, Work *work) {
    TRY(handle_check(target, HANDLE_CONTEXT));
    TRY(handle_check(source, HANDLE_CONTEXT));
    return work_of_copy(to, from, size, COPY_DEVICE_TO_DEVICE, work);
}
TRANSFERS(cuMemcpyPeer, cuMemcpyPeerAsync, work_of_peer_copy(to, target, from, source, size, work),
          u64 to, const Context *target, u64 from, const Context *source, size_t size)

#define FILLS(bits)                                                                                \
    TRANSFERS(                                                                                     \
        cuMemsetD##bits##_v2, cuMemsetD##bits##Async,                                              \
        work_of_fill((Pitched){.address = to}, value, (bits) / 8, (Extent){count, 1, 1}, work),    \
        u64 to, u##bits value, size_t count)                                                       \
    TRANSFERS(cuMemsetD2D##bits##_v2, cuMemsetD2D##bits##Async,                                    \
              work_of_fill((Pitched){to, pitch, 0}, value, (bits) / 8, (Extent){width, height, 1}, \
                           work),                                                                  \
              u64 to, size_t pitch, u##bits value, size_t width, size_t height)
FILLS(8)
FILLS(16)
FILLS(32)

typedef struct Where {
    int type;
    u64 host, device;
    Array *array;
} Where;

typedef struct DriverCopy2D {
    struct {
        size_t x, y;
        Where where;
        size_t pitch;
    } sides[2];
    size_t width, height;
} DriverCopy2D;

typedef struct DriverCopy3D {
    struct {
        Extent position;
        size_t level;
        Where where;
        void *reserved;
        size_t pitch, height;
    } sides[2];
    Extent extent;
} DriverCopy3D;

static CopySide side_of(Where where, Extent position, size_t pitch, size_t height) {
    enum { ON_HOST = 1, IN_ARRAY = 3 };
    if (where.type == IN_ARRAY) return (CopySide){.array = where.array, .position = position};
    return (CopySide){
        NULL, position, {where.type == ON_HOST ? where.host : where.device, pitch, 0, height}};
}

static Status work_of_2d(const DriverCopy2D *copy, Work *work) {
    REQUIRE_POINTER(copy);
    CopySide sides[2];
    for (int i = 0; i < 2; i++)
        sides[i] = side_of(copy->sides[i].where, (Extent){copy->sides[i].x, copy->sides[i].y, 0},
                           copy->sides[i].pitch, 0);
    return work_of_copy_3d(
        &(Copy3D){sides[0], sides[1], {copy->width, copy->height, 1}, COPY_INFERRED}, true, work);
}

static Status work_of_3d(const DriverCopy3D *copy, Work *work) {
    REQUIRE_POINTER(copy);
    CopySide sides[2];
    for (int i = 0; i < 2; i++)
        sides[i] = side_of(copy->sides[i].where, copy->sides[i].position, copy->sides[i].pitch,
                           copy->sides[i].height);
    return work_of_copy_3d(&(Copy3D){sides[0], sides[1], copy->extent, COPY_INFERRED}, true, work);
}

TRANSFERS(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, work_of_2d(copy, work), const DriverCopy2D *copy)
TRANSFER(cuMemcpy2DUnaligned_v2, work_of_2d(copy, work), NULL, false, const DriverCopy2D *copy)
TRANSFERS(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, work_of_3d(copy, work), const DriverCopy3D *copy)
