// The memory of a launch that was saved in another process. Its allocations have the addresses that
// they had there, which stand for nothing in this process, so no address that a kernel makes up can
// lead to memory of ours.
#pragma once
#include "memory/bits.h"
#include "memory/memory.h"

// Makes this the memory backend. Call it before the first allocation.
void saved_memory_use(void);

// Enters one at its `base`, below 2^52 and beside no other, with zeros that count as unwritten. An
// address up to `reach` bytes outside it has strayed from it.
Allocation *saved_memory_add(Allocation wanted, u64 reach);
void saved_memory_add_host(Range addresses); // in rising order

// Frees every allocation, so that another launch can be loaded.
void saved_memory_clear(void);
