// Stream-ordered allocation and its pools.
#include "device/pool.h"

#include "cuda/runtime/graph.h"
#include "device/capture.h"

#include <string.h>

static Pool *current_pool(Device *device) {
    return handle_is(device->current_pool, HANDLE_POOL) ? device->current_pool
                                                        : pool_default(device);
}

EXPORT Status cudaMallocFromPoolAsync(u64 *result, size_t size, Pool *pool, Stream *stream) {
    RUNTIME_CALL();
    REQUIRE_POINTER(result);
    *result = 0;
    TRY(handle_check(pool, HANDLE_POOL));
    TRY(stream_find(&stream));
    TRY(capture_admit(stream));
    if (!size) return STATUS_OK;
    Work work;
    TRY(pool_allocation(pool, size, stream->capture, &work));
    *result = work.address;
    return stream_submit(stream, &work);
}

EXPORT Status cudaMallocAsync(u64 *result, size_t size, Stream *stream) {
    RUNTIME_CALL();
    TRY(stream_find(&stream));
    return cudaMallocFromPoolAsync(result, size, current_pool(device_at(stream->handle.device)),
                                   stream);
}

EXPORT Status cudaFreeAsync(u64 address, Stream *stream) {
    RUNTIME_CALL();
    Work work = work_new(WORK_FREE);
    work.address = address;
    return address ? stream_submit(stream, &work) : stream_find(&stream);
}

EXPORT Status cudaDeviceGetDefaultMemPool(Pool **pool, int device) {
    RUNTIME_CALL();
    TRY(device_check(device));
    GIVE(pool, pool_default(device_at(device)));
}

EXPORT Status cudaDeviceGetMemPool(Pool **pool, int device) {
    RUNTIME_CALL();
    TRY(device_check(device));
    GIVE(pool, current_pool(device_at(device)));
}

EXPORT Status cudaDeviceSetMemPool(int device, Pool *pool) {
    RUNTIME_CALL();
    TRY(device_check(device));
    TRY(handle_check(pool, HANDLE_POOL));
    REQUIRE(pool->handle.device == device, "the pool belongs to device %d", pool->handle.device);
    device_at(device)->current_pool = pool;
    return STATUS_OK;
}

EXPORT Status cudaMemPoolCreate(Pool **pool, const PoolProperties *properties) {
    RUNTIME_CALL();
    REQUIRE_POINTER(pool);
    REQUIRE_POINTER(properties);
    if (properties->location.type != LOCATION_DEVICE)
        return call_unsupported("pools of host memory");
    TRY(device_check(properties->location.id));
    *pool = pool_new(properties->location.id);
    (*pool)->limit = properties->limit;
    return STATUS_OK;
}

EXPORT Status cudaMemPoolDestroy(Pool *pool) {
    RUNTIME_CALL();
    TRY(handle_check(pool, HANDLE_POOL));
    REQUIRE(pool != device_at(pool->handle.device)->default_pool,
            "a default pool cannot be destroyed");
    handle_destroy(pool);
    return STATUS_OK;
}

EXPORT Status cudaMemPoolTrimTo(Pool *pool) {
    RUNTIME_CALL();
    return handle_check(pool, HANDLE_POOL);
}

// A pool reserves no more than it uses.
static Status find_attribute(Pool *pool, u32 attribute, const void *value, u64 **held,
                             size_t *size) {
    enum { THRESHOLD = 4, RESERVED, RESERVED_MOST };
    TRY(handle_check(pool, HANDLE_POOL));
    REQUIRE_POINTER(value);
    REQUIRE(attribute && attribute < POOL_ATTRIBUTES, "%u is no cudaMemPoolAttr", attribute);
    *held = &pool->attributes[attribute == RESERVED        ? POOL_USED
                              : attribute == RESERVED_MOST ? POOL_USED_MOST
                                                           : attribute];
    *size = attribute < THRESHOLD ? sizeof(int) : sizeof(u64);
    return STATUS_OK;
}

EXPORT Status cudaMemPoolGetAttribute(Pool *pool, u32 attribute, void *value) {
    RUNTIME_CALL();
    u64 *held;
    size_t size;
    TRY(find_attribute(pool, attribute, value, &held, &size));
    memcpy(value, held, size);
    return STATUS_OK;
}

EXPORT Status cudaMemPoolSetAttribute(Pool *pool, u32 attribute, const void *value) {
    RUNTIME_CALL();
    u64 *held;
    size_t size;
    TRY(find_attribute(pool, attribute, value, &held, &size));
    REQUIRE(held != &pool->attributes[POOL_USED], "the current use of a pool cannot be set");
    memcpy(held, value, size);
    return STATUS_OK;
}

typedef struct AccessGrant {
    Location location;
    u32 flags;
} AccessGrant;

EXPORT Status cudaMemPoolSetAccess(Pool *pool, const AccessGrant *grants, size_t count) {
    RUNTIME_CALL();
    TRY(handle_check(pool, HANDLE_POOL));
    REQUIRE_POINTER(grants);
    for (const AccessGrant *grant = grants; grant < grants + count; grant++) {
        TRY(device_check(grant->location.id));
        u32 bit = 1U << grant->location.id;
        pool->access = grant->flags ? pool->access | bit : pool->access & ~bit;
    }
    return STATUS_OK;
}

EXPORT Status cudaMemPoolGetAccess(u32 *flags, Pool *pool, const Location *location) {
    enum { READ_AND_WRITE = 3 };
    RUNTIME_CALL();
    TRY(handle_check(pool, HANDLE_POOL));
    REQUIRE_POINTER(location);
    TRY(device_check(location->id));
    GIVE(flags, pool->access >> location->id & 1 ? READ_AND_WRITE : 0);
}

// The four attributes are the present and the highest use, then the same for the reserve.
EXPORT Status cudaDeviceGetGraphMemAttribute(int device, u32 attribute, u64 *value) {
    RUNTIME_CALL();
    TRY(device_check(device));
    REQUIRE(attribute < 4, "%u is no cudaGraphMemAttributeType", attribute);
    GIVE(value, pool_of_graphs(device)->attributes[POOL_USED + attribute % 2]);
}

EXPORT Status cudaDeviceSetGraphMemAttribute(int device, u32 attribute) {
    RUNTIME_CALL();
    TRY(device_check(device));
    REQUIRE(attribute == 1 || attribute == 3, "only the highest use can be reset");
    pool_of_graphs(device)->attributes[POOL_USED_MOST] = 0;
    return STATUS_OK;
}

EXPORT Status cudaDeviceGraphMemTrim(int device) {
    RUNTIME_CALL();
    return device_check(device);
}
