// Allocation within a device's limits, and the pools of stream-ordered allocation.
#pragma once
#include "device/work.h"

enum { POOL_USED = 7, POOL_USED_MOST = 8, POOL_ATTRIBUTES };

typedef struct Pool {
    Handle handle;
    u64 attributes[POOL_ATTRIBUTES]; // by cudaMemPoolAttr
    u64 limit;                       // 0 for none
    u32 handle_types;                // by which it may be shared
    u64 shared_as; // the identity of the file that stands for it, once it is shared
    int file;      // that one, if this process has made it
    bool imported;
    u32 access; // a bit for each device
} Pool;

Pool *pool_new(int device);
Pool *pool_default(Device *device);
Pool *pool_of_graphs(int device);

// Sets *result to 0 on failure, and for a size of 0.
Status device_allocate(MemoryKind kind, int device, u64 size, u64 *result);
// `kinds` is as for lifetime_free. A null address is no fault.
Status device_free(u64 address, u32 kinds);

// Makes the work of an allocation; that of a graph has its address now and its memory at each run.
Status pool_allocation(Pool *pool, u64 size, bool for_graph, Work *work);
Status pool_run_allocate(const Work *work, Queue *queue);
Status pool_run_free(const Work *work, Queue *queue);
