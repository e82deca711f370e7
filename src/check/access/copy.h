// Copies and memsets, checked: bounds, lifetime, direction, definedness and races. Addresses are
// the program's; whatever is not an allocation is taken for pageable host memory. Thread-safe.
#pragma once
#include "check/access/host_buffer.h"
#include "check/streams/order.h"

// In the order of cudaMemcpyKind.
typedef enum CopyDirection {
    COPY_HOST_TO_HOST,
    COPY_HOST_TO_DEVICE,
    COPY_DEVICE_TO_HOST,
    COPY_DEVICE_TO_DEVICE,
    COPY_INFERRED,
} CopyDirection;

typedef struct Pitched {
    u64 address;
    u64 row_pitch, slice_pitch; // in bytes; unused with one row or one slice
} Pitched;

typedef struct Transfer {
    Occasion occasion;
    Queue *queue;
    bool asynchronous; // an ...Async call or a graph node; else the host waits as CUDA makes it
    Pitched to, from;  // a memset has no `from`
    u64 width;         // in bytes
    u64 height, depth; // 1 and 1 for a plain range
    CopyDirection direction;
    HostBuffer to_host, from_host; // of a side that is in pageable memory
} Transfer;

typedef enum CopyWait {
    COPY_RETURNS,      // at once
    COPY_WAITS_BEFORE, // for the stream's earlier work, but not for the data to arrive
    COPY_WAITS,        // until it is done
} CopyWait;

// What the host does in a call that issues this to a stream.
CopyWait copy_wait(const Transfer *transfer);
CopyWait copy_fill_wait(const Transfer *transfer);
bool copy_is_from_pageable(const Transfer *transfer);

// These return false after reporting misuse, and then change no byte: cudaErrorInvalidValue. The
// caller has checked that the pitches are no less than the width.
bool copy_run(const Transfer *transfer);
bool copy_fill(const Transfer *transfer, u32 pattern, u32 pattern_bytes); // 1, 2 or 4 bytes

// These two are for the thread that asks for a copy, under the API lock. The first checks the sides
// that are in pageable memory, and the second notes what they belong to, for a graph.
void copy_inspect(Transfer *transfer, Occasion occasion);
void copy_keep(Transfer *transfer);

// For library calls that are computed on the host: the bytes behind a device operand, which is
// recorded in the footprint (may be NULL). A read of unwritten bytes is reported and a write
// defines them. Returns NULL after reporting a bad range. `operand` is its name, such as "A".
u8 *copy_operand(Footprint *footprint, Occasion occasion, const char *operand, Pitched where,
                 u64 width, u64 height, Touch touch);
// Before a library call asks for its first operand.
void copy_operands_begin(void);

// A launch was refused or abandoned, and reported. Whatever its arguments point to counts as
// written from now on, so that the missing results are not reported as well.
void copy_excuse_launch(const void *params, size_t size);

// With --perf, sends the notes on copies; call it once, at exit. Rates are the device profile's.
void copy_send_notes(double link_bytes_per_second, double seconds_per_copy);
// For stores or a call that went nowhere, and may have been meant for any buffer that is still
// empty.
void copy_excuse_untouched(void);
void copy_take_as_written(Allocation *allocation);
