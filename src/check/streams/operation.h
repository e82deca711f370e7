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
    OPERATION_REUSE, // a framework's pool gives freed memory to a new tensor
} OperationKind;

typedef struct Operation {
    OperationKind kind;
    Moment moment;
    Occasion occasion; // a launch has only the stack
    LaunchInfo launch;
    QueueKind queue_kind;
    StackId queue_created, unrecorded_wait;
    bool fences, triggers;
    bool is_guessed; // what it touches is; two such are never held against each other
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
    Clock clock;     // what the operation follows
    Clock host;      // and what the host knew to be done when it was issued
    Clock handed;    // operations that it has met at a flag, and so follows too
    Moment overlaps; // a launch whose stores it does not follow after all; else its tick is 0
    u64 parked_at;   // pending_count() when the launch first had to wait; else 0
    Queue *ticket;   // or NULL
    CaptureMark mark;
    bool exact;        // no byte may be left out
    bool host_waits;   // for the operation, or may have learnt of its end unseen
    bool beside_host;  // it ran while the program's host code was running too
    bool signals_host; // its atomic and volatile stores may be flags for the host
    Sites sites;       // from here on, a footprint is kept for the next one
    // The recorder's own.
    pthread_mutex_t lock;
    Map site_by_key;
    Map *buffers; // for each worker
};

static inline bool footprint_follows(const Footprint *footprint, Moment moment) {
    return clock_follows(&footprint->clock, moment) || clock_follows(&footprint->host, moment) ||
           clock_follows(&footprint->handed, moment);
}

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
