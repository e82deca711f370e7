// The device heap on the GPU engine, for the launches that launch_heap.h cannot serve. They run on
// the CPU alone, since the GPU's own heap cannot be looked into. Their blocks lie in the GPU's
// memory, so that other kernels can use them.
#pragma once
#include "base/base.h"

// Before such a kernel runs, in its context, under the API lock. False if the GPU has no room.
bool heap_prepare(int device, u64 limit);
// The address for a new block, or 0. The caller enters it before it asks for the next.
u64 heap_place(int device, u64 size);
// In between, the CPU runs blocks whose results are thrown away. What they allocate lies in the
// host's memory, where an overrun is seen at any distance, and is freed at the end.
void heap_begin_rehearsal(void);
void heap_end_rehearsal(void);
bool heap_contains(u64 address); // whether in a block or between two
void heap_forget(int device);    // its context is gone
