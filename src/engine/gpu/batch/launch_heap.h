// The host's side of instrument/write_heap.c. Under the API lock.
#pragma once
#include "engine/gpu/batch/reach.h"

void launch_heap_plan(Reaches *reaches, const CompiledKernel *loaded, const Work *work);
// Adds what the launch's own heap takes of each store.
void launch_heap_needs(const Reaches *reaches, u64 *scratch, u64 *cells);
// Lays it out from these addresses on, and enters it in the table.
Status launch_heap_begin(const Reaches *reaches, u64 scratch, u64 cells, GpuStream *stream,
                         Table *table);
// Once the launch has ended: whether its heap did its job. If not, the kernel gets a larger one, or
// goes to the CPU from now on.
bool launch_heap_holds(const BatchVerdict *verdict, CompiledKernel *loaded);
