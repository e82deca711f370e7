// The maps and the saved bytes, on the GPU, of the allocations that a batch may touch. Under the
// API lock.
#pragma once
#include "engine/gpu/batch/reach.h"

// The bytes of each store that one more launch needs, with those that the batch has taken.
typedef struct ShadowNeeds {
    u64 scratch, cells;
    bool too_many; // allocations
} ShadowNeeds;

ShadowNeeds shadows_needs(const Reaches *reaches);
// Queues what the batch's launch of this number needs first, and fills in the table's windows.
Status shadows_add(const Card *card, GpuStream *stream, const Reaches *reaches, u32 number,
                   Table *table);

// Waits for the batch, and gives the first suspect launch's number, or UINT32_MAX.
Status shadows_await(const Card *card, GpuStream *stream, u32 *suspect);
// Then either: queues the undoing of all its stores;
Status shadows_undo(const Card *card, GpuStream *stream);
// or, for each launch in turn, tells the model what it touched.
void shadows_record(const Launch *launch, u32 number);
// Enters where each allocation's bytes from before the batch are, by its serial. They last until
// the next batch begins.
void shadows_list_saved(Map *saved);
void shadows_end(void);
