// How an allocation was last filled, from which findings work out why part of it was not.
// Thread-safe.
#pragma once
#include "check/init/origin.h"

typedef struct History {
    u64 serial;
    // Copies and memsets into it: the latest, and the hull of all.
    Occasion fill;
    Range filled;
    u64 fills;
    // Launches that stored to it, likewise.
    LaunchInfo writer;
    const Place *store;
    Range stored;
    bool many_stores; // from more than one source line
    bool excused;     // a write to it failed and was reported
} History;

History history_of(const Allocation *allocation);
void history_fill(Allocation *allocation, Occasion occasion, Range range);
void history_store(Allocation *allocation, const LaunchInfo *launch, const Place *place,
                   Range range);
void history_excuse(Allocation *allocation);

// Whether the only fill of a buffer was given its count of elements as a size. `element_size` may
// be 0.
bool history_filled_elements_for_bytes(const History *history, u64 size, u32 element_size);

// Adds locations, a note and help that say why the byte at `offset` of a buffer of `size` bytes is
// unwritten. `element_size` may be 0.
void history_explain(Finding *finding, const History *history, u64 size, u64 offset,
                     u32 element_size);
