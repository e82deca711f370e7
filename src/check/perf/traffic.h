// What --perf says about copies between host and device: their cost, those that change nothing, and
// uploaded data that nothing reads. Thread-safe.
#pragma once
#include "check/streams/extents.h"
#include "memory/memory.h"

typedef struct Crossing {
    Occasion occasion;
    bool upload, pageable;
    bool unchanged;         // the destination already held these bytes
    Allocation *allocation; // the device's side
    const Extents *bytes;   // in it
} Crossing;

void traffic_copy(const Crossing *crossing);
void traffic_read(const Allocation *allocation, const Extents *bytes);
// Counts what was never read. For a free, or the end of the program.
void traffic_close(const Allocation *allocation);
