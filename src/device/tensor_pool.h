// Stands in for a framework's caching allocator, such as PyTorch's. Each tensor gets an allocation
// of its own, and so has its own bounds and lifetime. What the real pool promises is kept:
//  - Allocating and freeing wait for nothing, and may happen during a capture.
//  - Memory that was allocated during a capture lasts as long as a graph may use it.
//  - A freed block goes to later tensors of the stream that allocated it, and waits only for those
//    other streams that were recorded on it. That reuse is checked for races.
#pragma once
#include "device/stream.h"

// In the sizes that were asked for, in those sizes rounded as PyTorch does, and in tensors.
typedef enum TensorMeasure {
    MEASURE_REQUESTED,
    MEASURE_ROUNDED,
    MEASURE_TENSORS,
    MEASURES
} TensorMeasure;

typedef struct TensorCount {
    u64 current, peak, allocated, freed;
} TensorCount;

// `stream` is the program's handle. The address is 0 if there is no room.
Status tensor_pool_allocate(u64 size, int device, Stream *stream, u64 *address);
void tensor_pool_free(u64 address);
void tensor_pool_record_stream(u64 address);

// The graph that the stream is being captured into may use tensors that were freed.
void tensor_pool_join_capture(Stream *stream);

// Comes before each piece of work that is issued to a stream.
void tensor_pool_before_work(Stream *stream, const Work *work);

TensorCount *tensor_pool_counts(int device); // one for each TensorMeasure
