// Allocations that lie side by side, in the order of their addresses: the program's registered
// ranges, or the pieces of a pool. A zeroed list is empty. Not thread-safe.
#pragma once
#include "base/vec.h"
#include "memory/memory.h"

typedef VEC(Allocation *) Spans;

// The index of the first allocation that starts after `address`.
size_t spans_after(const Spans *spans, u64 address);
void spans_insert(Spans *spans, Allocation *allocation);
void spans_remove(Spans *spans, size_t index);
// The one that holds the address, else the closest, if it is no further away than `reach`.
Allocation *spans_nearest(const Spans *spans, u64 address, u64 reach);
