// The host's side of instrument/write_tally.c. Under the API lock.
#pragma once
#include "engine/gpu/batch/reach.h"

// Sets Reached.marks_at where the launch had better count its stores than use race cells, and
// returns how many bytes its counters and marks take; 0 if it counts none.
u64 tally_plan(Reaches *reaches, const CompiledKernel *loaded);
// Queues the counting, after the launch. It leaves those bytes zero again.
Status tally_count(const Card *card, GpuStream *stream, u64 start, u64 bytes, u32 slot);
// Once the batch has ended: whether the launch stored nothing twice. The kernel goes back to race
// cells if it did, or if it stored so little that they are cheaper.
bool tally_holds(const Card *card, u32 slot, u64 bytes, CompiledKernel *loaded);
