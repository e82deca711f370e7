// Stream-ordered allocation and its pools.
#include "device/pool.h"

#include "cuda/common/api.h"
#include "device/capture.h"

#include <string.h>
#include <unistd.h>

static Pool *current_pool(Device *device) {
    return handle_is(device->current_pool, HANDLE_POOL) ? device->current_pool
                                                        : pool_default(device);
}

Status api_malloc_from_pool_async(u64 *result, size_t size, Pool *pool, Stream *stream) {
    REQUIRE_POINTER(result);
    *result = 0;
    TRY(handle_check(pool, HANDLE_POOL));
    REQUIRE(!pool->imported, "only the process that created a pool can allocate from it");
    TRY(stream_find(&stream));
    TRY(capture_admit(stream));
    if (!size) return STATUS_OK;
    Work work;
    TRY(pool_allocation(pool, size, stream->capture, &work));
    *result = work.address;
    return stream_submit(stream, &work);
}

Status api_malloc_async(u64 *result, size_t size, Stream *stream) {
    TRY(stream_find(&stream));
    return api_malloc_from_pool_async(result, size, current_pool(device_at(stream->handle.device)),
                                      stream);
}

Status api_free_async(u64 address, Stream *stream) {
    Work work = work_new(WORK_FREE);
    work.address = address;
    return address ? stream_submit(stream, &work) : stream_find(&stream);
}

Status api_device_get_default_mem_pool(Pool **pool, int device) {
    TRY(device_check(device));
    GIVE(pool, pool_default(device_at(device)));
}

Status api_device_get_mem_pool(Pool **pool, int device) {
    TRY(device_check(device));
    GIVE(pool, current_pool(device_at(device)));
}

Status api_device_set_mem_pool(int device, Pool *pool) {
    TRY(device_check(device));
    TRY(handle_check(pool, HANDLE_POOL));
    REQUIRE(pool->handle.device == device, "the pool belongs to device %d", pool->handle.device);
    device_at(device)->current_pool = pool;
    return STATUS_OK;
}

Status api_mem_pool_create(Pool **pool, const PoolProperties *properties) {
    REQUIRE_POINTER(pool);
    REQUIRE_POINTER(properties);
    TRY(option_check(OPTIONS_POOL_TYPES, (u32)properties->allocation_type));
    TRY(option_check_flags(OPTIONS_POOL_HANDLE_TYPES, properties->handle_types));
    TRY(option_check(OPTIONS_POOL_LOCATIONS, (u32)properties->location.type));
    TRY(device_check(properties->location.id));
    *pool = pool_new(properties->location.id);
    (*pool)->handle_types = properties->handle_types;
    (*pool)->limit = properties->limit;
    return STATUS_OK;
}

Status api_mem_pool_destroy(Pool *pool) {
    TRY(handle_check(pool, HANDLE_POOL));
    REQUIRE(pool != device_at(pool->handle.device)->default_pool,
            "a default pool cannot be destroyed");
    if (pool->shared_as && !pool->imported) close(pool->file);
    handle_destroy(pool);
    return STATUS_OK;
}

enum { POOL_THRESHOLD = 4, POOL_RESERVED, POOL_RESERVED_MOST };

static Status check_attribute(const Pool *pool, u32 attribute, const void *value) {
    TRY(handle_check(pool, HANDLE_POOL));
    REQUIRE_POINTER(value);
    return option_check(OPTIONS_POOL_SETTINGS, attribute);
}

static size_t attribute_bytes(u32 attribute) {
    return attribute < POOL_THRESHOLD ? sizeof(int) : sizeof(u64);
}

// A pool reserves no more than it uses.
static u64 *attribute_in(Pool *pool, u32 attribute) {
    if (attribute == POOL_RESERVED) attribute = POOL_USED;
    if (attribute == POOL_RESERVED_MOST) attribute = POOL_USED_MOST;
    return &pool->attributes[attribute];
}

Status api_mem_pool_get_attribute(Pool *pool, u32 attribute, void *value) {
    TRY(check_attribute(pool, attribute, value));
    memcpy(value, attribute_in(pool, attribute), attribute_bytes(attribute));
    return STATUS_OK;
}

Status api_mem_pool_set_attribute(Pool *pool, u32 attribute, const void *value) {
    TRY(check_attribute(pool, attribute, value));
    u64 *stored = attribute_in(pool, attribute);
    REQUIRE(stored != &pool->attributes[POOL_USED], "the current use of a pool cannot be set");
    REQUIRE(stored != &pool->attributes[POOL_USED_MOST] || !*(const u64 *)value,
            "the highest use can only be reset to 0");
    memcpy(stored, value, attribute_bytes(attribute));
    return STATUS_OK;
}

enum { ACCESS_READ = 1, ACCESS_READ_AND_WRITE = 3 };

Status api_mem_pool_set_access(Pool *pool, const AccessGrant *grants, size_t count) {
    TRY(handle_check(pool, HANDLE_POOL));
    REQUIRE_POINTER(grants);
    for (const AccessGrant *grant = grants; grant < grants + count; grant++) {
        TRY(device_check(grant->location.id));
        TRY(option_check(OPTIONS_POOL_ACCESS, grant->flags));
        if (grant->flags == ACCESS_READ)
            return call_misuse(STATUS_NOT_SUPPORTED, "access to a pool cannot be read-only");
        if (!grant->flags && grant->location.id == pool->handle.device)
            return call_misuse(STATUS_INVALID_DEVICE,
                               "a pool's own device cannot lose access to it");
        u32 bit = 1U << grant->location.id;
        pool->access = grant->flags ? pool->access | bit : pool->access & ~bit;
    }
    return STATUS_OK;
}

Status api_mem_pool_get_access(u32 *flags, Pool *pool, const MemoryLocation *location) {
    TRY(handle_check(pool, HANDLE_POOL));
    REQUIRE_POINTER(location);
    TRY(device_check(location->id));
    GIVE(flags, pool->access >> location->id & 1 ? ACCESS_READ_AND_WRITE : 0);
}

// The four attributes are the present and the highest use, then the same for the reserve.
Status api_device_get_graph_mem_attribute(int device, u32 attribute, u64 *value) {
    TRY(device_check(device));
    REQUIRE(attribute < 4, "%u is no cudaGraphMemAttributeType", attribute);
    GIVE(value, pool_of_graphs(device)->attributes[POOL_USED + attribute % 2]);
}

Status api_device_set_graph_mem_attribute(int device, u32 attribute, const u64 *value) {
    TRY(device_check(device));
    REQUIRE(attribute == 1 || attribute == 3, "only the highest use can be reset");
    REQUIRE(value && !*value, "the highest use can only be reset to 0");
    pool_of_graphs(device)->attributes[POOL_USED_MOST] = 0;
    return STATUS_OK;
}
