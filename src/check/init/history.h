// How an allocation was last filled, from which findings work out why part of it was not.
// Thread-safe.
#pragma once
#include "check/init/origin.h"

enum { KEPT_PARAM_BYTES = 1024 };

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
    bool passed;      // to a launch, among its parameters
    bool excused;     // a write to it failed and was reported
    // A finding that blames that launch for being too short stands until this byte is written.
    struct {
        u64 key, count, offset;
    } blame;
    bool has_params; // of that launch; they are kept if it left some of the buffer unwritten
    u8 params[KEPT_PARAM_BYTES];
} History;

History history_of(const Allocation *allocation);
void history_fill(Allocation *allocation, Occasion occasion, Range range);
void history_store(Allocation *allocation, const LaunchInfo *launch, const Place *place,
                   Range range);
void history_pass(const u8 *params, u32 size); // for each launch
void history_excuse(Allocation *allocation);
// The finding with this key is withdrawn if a later launch of the same kernel writes the byte: then
// the program fills the buffer in stages.
void history_blame_launch(Allocation *allocation, u64 key, u64 offset);

// Whether the only fill of a buffer was given its count of elements as a size. `element_size` may
// be 0.
bool history_filled_elements_for_bytes(const History *history, u64 size, u32 element_size);

// Adds the store or the call that last wrote to it, if there is one.
void history_show_writer(Finding *finding, const History *history, u64 size);

// Adds locations, a note and help that say why the byte at `offset` of a buffer of `size` bytes is
// unwritten. `element_size` may be 0.
void history_explain(Finding *finding, const History *history, u64 size, u64 offset,
                     u32 element_size);
