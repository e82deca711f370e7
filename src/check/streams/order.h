// What streams, events and the host's waits say about the order of launches, copies and memsets.
// Operations run as they are issued; this order serves only to find races between them. All host
// threads count as one, since their own synchronisation cannot be seen. Thread-safe.
#pragma once
#include "base/vec.h"
#include "check/init/origin.h"
#include "check/streams/footprint.h"

// A set of operations, with all that precedes them: what an event stands for. A zeroed one is
// empty, like an event that was never recorded.
typedef VEC(u64) Clock;

void clock_free(Clock *clock); // leaves it empty

// A stream. For a graph launch: record a clock on the stream; give each node a new
// QUEUE_GRAPH_NODE that waits for that clock and for those of the node's dependencies, run the node
// on it, record the node's clock and destroy the queue; then let the stream wait for every node.
typedef struct Queue Queue;

typedef enum QueueKind {
    QUEUE_LEGACY,       // the default stream; one for each device
    QUEUE_BLOCKING,     // ordered against the legacy stream; so is a per-thread default stream
    QUEUE_NON_BLOCKING, // cudaStreamNonBlocking
    QUEUE_GRAPH_NODE,
} QueueKind;

// `created` is where the stream was created, or where the node was added or captured.
Queue *queue_create(QueueKind kind, int device, StackId created);
void queue_destroy(Queue *queue); // its unfinished work stays unfinished

void order_record(Clock *event, Queue *queue);     // cudaEventRecord; replaces the old content
void order_wait(Queue *queue, const Clock *event); // cudaStreamWaitEvent
// The program let the stream wait for an event that was never recorded. That is legal and orders
// nothing, but a later race on this stream names it as the cause.
void order_wait_unrecorded(Queue *queue, StackId stack);

// The host has learnt that work is complete: by synchronising, by a query that said so, or by being
// called back from the stream (call this before the callback).
void order_host_waits_for_event(const Clock *event);
void order_host_waits_for_queue(Queue *queue);
void order_host_waits_for_device(int device);

bool order_is_busy(Queue *queue);     // whether it has work that the host does not know to be done
bool order_has_company(Queue *queue); // whether its next launch would want an exact footprint

// Brackets one launch, or one library call that stands for launches. The footprint is NULL if no
// check needs one; order_end accepts that. Copies and memsets do this themselves.
Footprint *order_begin_launch(Queue *queue, const LaunchInfo *launch); // copies `launch`
Footprint *order_begin_call(Queue *queue, Occasion occasion);
// Reports races with unfinished work, and takes the footprint back.
void order_end(Footprint *footprint);
