// A pool only counts: each allocation has addresses of its own, so that its faults can be told.
#include "device/pool.h"

#include "base/settings.h"
#include "check/access/lifetime.h"
#include "device/capture.h"
#include "device/printout.h"
#include "device/waiting.h"

#include <inttypes.h>

Pool *pool_new(int device) {
    Pool *pool = handle_new(HANDLE_POOL, sizeof *pool);
    pool->handle.device = device;
    pool->attributes[1] = pool->attributes[2] = pool->attributes[3] = 1; // the kinds of reuse
    pool->access = 1U << device;
    return pool;
}

Pool *pool_default(Device *device) {
    if (!device->default_pool) device->default_pool = pool_new(device->index);
    return device->default_pool;
}

Pool *pool_of_graphs(int device) {
    static Pool *pools[MAX_DEVICES];
    if (!pools[device]) pools[device] = pool_new(device);
    return pools[device];
}

Status device_allocate(MemoryKind kind, int device, u64 size, u64 *result) {
    *result = 0;
    if (!size) return STATUS_OK;
    if ((i64)size < 0 && (i64)size >= INT32_MIN * INT64_C(16))
        return call_misuse(STATUS_MEMORY_ALLOCATION,
                           "its size is %" PRId64 "; compute large sizes in size_t", (i64)size);
    u64 room = profile_current()->memory_bytes - memory_in_use(MEMORY_DEVICE, device);
    Allocation *allocation = kind == MEMORY_DEVICE && size > room
                                 ? NULL
                                 : memory_allocate(kind, device, size, NULL, call_occasion());
    if (!allocation) return call_fail(STATUS_MEMORY_ALLOCATION);
    *result = allocation->base;
    return STATUS_OK;
}

static void count_use(const Allocation *allocation, bool freed) {
    Pool *pool = allocation && allocation->live ? allocation->api_owner : NULL;
    if (!handle_is(pool, HANDLE_POOL)) return;
    u64 *counts = pool->attributes;
    counts[POOL_USED] += freed ? -allocation->size : allocation->size;
    counts[POOL_USED_MOST] = MAX(counts[POOL_USED_MOST], counts[POOL_USED]);
}

static void count_free(u64 address) {
    const Allocation *allocation = memory_near(address);
    if (allocation && allocation->base == address) count_use(allocation, true);
}

// This does not wait for the memory's users, so it is an operation that follows only the host.
static Status free_from_pool(u64 address, int device) {
    Queue *queue = queue_create(QUEUE_HOST, device, 0);
    drain_seeded_work();
    count_free(address);
    bool freed = lifetime_free_on(queue, address, call_occasion());
    Clock done = {0};
    order_record(&done, queue);
    order_host_waits_for_event(&done);
    clock_free(&done);
    queue_destroy(queue);
    return freed ? STATUS_OK : call_fail(STATUS_INVALID_VALUE);
}

Status device_free(u64 address, u32 kinds) {
    if (!address) return printout_flush(), STATUS_OK;
    TRY(capture_forbid_unsafe());
    const Allocation *allocation = memory_near(address);
    if (allocation && kinds & MEMORY_KIND_BIT(MEMORY_DEVICE) &&
        handle_is(allocation->api_owner, HANDLE_POOL) && !allocation->keeps_address)
        return free_from_pool(address, allocation->device);
    if (allocation) wait_for_device(allocation->device);
    if (kinds & MEMORY_KIND_BIT(MEMORY_DEVICE)) count_free(address);
    return lifetime_free(address, kinds, call_occasion()) ? STATUS_OK
                                                          : call_fail(STATUS_INVALID_VALUE);
}

Status pool_allocation(Pool *pool, u64 size, bool for_graph, Work *work) {
    *work = work_new(WORK_ALLOCATE);
    if (pool->limit && size > pool->limit - pool->attributes[POOL_USED])
        return call_fail(STATUS_MEMORY_ALLOCATION);
    TRY(device_allocate(MEMORY_DEVICE, pool->handle.device, size, &work->address));
    Allocation *allocation = memory_near(work->address);
    allocation->api_owner = for_graph ? pool_of_graphs(pool->handle.device) : pool;
    allocation->keeps_address = for_graph;
    if (for_graph)
        memory_free(allocation,
                    (Occasion){"a graph that has not run", .stack = work->occasion.stack});
    return STATUS_OK;
}

Status pool_run_allocate(const Work *work, Queue *queue) {
    Allocation *allocation = memory_near(work->address);
    if (allocation->keeps_address) {
        REQUIRE(!allocation->live,
                "what the graph allocated in its last launch has not been freed");
        if (!memory_revive(allocation)) return call_fail(STATUS_MEMORY_ALLOCATION);
    }
    count_use(allocation, false);
    lifetime_allocated_on(queue, allocation);
    return STATUS_OK;
}

Status pool_run_free(const Work *work, Queue *queue) {
    if (work->if_allocated && !memory_near(work->address)->live) return STATUS_OK;
    count_free(work->address);
    return lifetime_free_on(queue, work->address, work->occasion) ? STATUS_OK
                                                                  : call_fail(STATUS_INVALID_VALUE);
}
