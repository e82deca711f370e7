// What streams, events and the host's waits say about the order of launches, copies and memsets. It
// serves to find races between them, and to decide what may run. All host threads count as one,
// since their own synchronisation cannot be seen. Thread-safe.
#pragma once
#include "base/vec.h"
#include "check/init/origin.h"
#include "check/streams/clock.h"
#include "check/streams/footprint.h"

// A stream. For a graph launch: record a clock on the stream; give each node a new
// QUEUE_GRAPH_NODE that waits for that clock and for those of the node's dependencies, run the node
// on it, record the node's clock and destroy the queue; then let the stream wait for every node.
typedef struct Queue Queue;

typedef enum QueueKind {
    QUEUE_LEGACY,       // the default stream; one for each device
    QUEUE_BLOCKING,     // ordered against the legacy stream; so is a per-thread default stream
    QUEUE_NON_BLOCKING, // cudaStreamNonBlocking
    QUEUE_GRAPH_NODE,
    QUEUE_IN_KERNEL, // a grid that launches work, or one of its streams
    QUEUE_HOST,      // the host itself, for a call that is in no stream
    QUEUE_KIND_COUNT,
} QueueKind;

// `created` is where the stream was created, or where the node was added or captured.
Queue *queue_create(QueueKind kind, int device, StackId created);
void queue_destroy(Queue *queue); // its unfinished work stays unfinished

void order_record(Clock *event, Queue *queue);     // cudaEventRecord; replaces the old content
void order_wait(Queue *queue, const Clock *event); // cudaStreamWaitEvent
// The program let the stream wait for an event that was never recorded. That is legal and orders
// nothing, but a later race on this stream names it as the cause.
void order_wait_unrecorded(Queue *queue, StackId stack);

// Adds the operations that a wait for the queue, or for the device, would wait for.
void order_outstanding_in_queue(Clock *into, const Queue *queue);
void order_outstanding_in_device(Clock *into, int device);
// All that is issued to the device from now on follows these, in whatever stream.
void order_device_waits(int device, const Clock *clock);

// The host has learnt that work is complete: by waiting, by a query that said so, or by being
// called back from the stream.
void order_host_waits_for_event(const Clock *event);
void order_host_waits_for_device(int device);
bool order_host_knows(const Clock *clock);

// Work that is issued during a stream capture.
typedef struct CaptureMark {
    u64 capture;  // 0 for any other work
    u32 position; // how many nodes had been captured
    bool escaped; // it ran at once, in a stream that was not being captured
} CaptureMark;

// A ticket fixes an operation's place in the order when it is issued, however much later it runs.
// It is a queue for that one operation, to be given to order_begin_launch and the like.
Queue *ticket_new(Queue *queue, CaptureMark mark);
// `origin` is the queue that it came from if nothing has been issued there since, else NULL.
void ticket_end(Queue *ticket, Queue *origin);
bool ticket_is_in(const Queue *ticket, const Clock *clock);
bool ticket_follows(const Queue *ticket, const Queue *other);
const Clock *ticket_clock(const Queue *ticket); // the operation, and all that it follows
// The operation is complete only once these are too, as a launch is with its children.
void ticket_takes_in(Queue *ticket, const Clock *others);

// The launch that a programmatic dependent launch in this queue would overlap; its tick is 0 if the
// latest operation is no launch.
Moment order_latest_launch(const Queue *queue);
void order_set_latest_launch(Queue *queue, Moment moment);
Moment order_latest(const Queue *queue);

// Whether other work may run beside the queue's next, so that its footprint must be exact.
bool order_has_company(const Queue *queue);

// Brackets one launch, or one library call that stands for launches. The footprint is NULL if no
// check needs one; order_end accepts that. Copies and memsets do this themselves.
Footprint *order_begin_launch(Queue *queue, const LaunchInfo *launch); // copies `launch`
Footprint *order_begin_call(Queue *queue, Occasion occasion);
// For what a dependent launch touches before it waits for `primary`. NULL if that is known to be
// done.
Footprint *order_begin_early(Queue *ticket, const LaunchInfo *launch, Moment primary);
// The launch waits for something outside it. It may have been told, through a flag, of any work
// that runs from now until it ends, or may have told the host to issue that. So it races with none
// of it.
void order_launch_waits(Footprint *footprint);
// Ends a launch's footprint, and begins one for the rest of the launch as the queue's next
// operation.
Footprint *order_go_on(Footprint *footprint, Queue *queue);
// Reports races with unfinished work, and takes the footprint back.
void order_end(Footprint *footprint);
