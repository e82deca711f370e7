// One launch, copy, memset or other piece of queued work, and what it touched. Private to this
// layer.
#pragma once
#include "base/map.h"
#include "check/streams/extents.h"
#include "check/streams/order.h"

#include <pthread.h>

typedef enum OperationKind {
    OPERATION_LAUNCH,
    OPERATION_CALL,
    OPERATION_STAGED_UPLOAD, // cudaMemcpy from pageable memory, which may return before it ends
    OPERATION_ALLOCATE,
    OPERATION_FREE,
} OperationKind;

// Operations on one track happen in the order of their ticks. A Clock holds, for each track, the
// latest tick that it follows.
typedef struct Moment {
    u32 track;
    u64 tick;
} Moment;

static inline bool clock_follows(const Clock *clock, Moment moment) {
    return moment.track < clock->count && clock->items[moment.track] >= moment.tick;
}

void clock_join(Clock *clock, const Clock *other);
void clock_add(Clock *clock, Moment moment);

typedef struct Operation {
    OperationKind kind;
    Moment moment;
    Occasion occasion; // a launch has only the stack
    LaunchInfo launch;
    QueueKind queue_kind;
    StackId queue_created, unrecorded_wait;
    bool exact; // else only the first and last byte of a site in device memory are certain
    bool fences;
} Operation;

// All that one place of an operation did to one allocation in one way.
typedef struct OperationSite {
    Allocation *allocation;
    u64 serial;
    const Place *place;
    Touch touch;
    Extents bytes;
} OperationSite;

typedef VEC(OperationSite *) Sites;

struct Footprint {
    Operation operation;
    Clock clock;      // what the operation follows
    bool host_waits;  // for the operation, or may learn of its end by polling
    bool beside_host; // it ran while the program's host code was running too
    Sites sites;
    // The recorder's own.
    pthread_mutex_t lock;
    Map site_by_key;
    Map *buffers; // for each worker
};

Footprint *footprint_new(void);
// Completes `sites`: those of live allocations, grouped by allocation, in a repeatable order.
void footprint_finish(Footprint *footprint);
void footprint_free(Footprint *footprint);

// order_begin_call, for any kind of operation.
Footprint *order_begin(Queue *queue, OperationKind kind, Occasion occasion);
// Whether a call on this queue is the program's own, so that the host may wait for it.
bool queue_is_stream(const Queue *queue);
// Drops what is kept about an allocation that is about to be freed.
void order_forget(Allocation *allocation);

static inline bool touch_stores(Touch touch) {
    return touch == TOUCH_WRITE || touch == TOUCH_ATOMIC;
}
