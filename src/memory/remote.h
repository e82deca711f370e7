// Allocations that live on a real GPU. They have the GPU's addresses, and their `data` is a copy
// that is brought up to date when a launch first touches it.
#pragma once
#include "memory/spans.h"

typedef struct Remote {
    // The address of an allocation that is being made, or 0 if the GPU has no such thing.
    u64 (*place)(const Allocation *wanted);
    // Sets the base, size, kind and device of the GPU's allocation around an address.
    bool (*discover)(u64 address, Allocation *found);
    void (*fetch)(Allocation *allocation); // from any thread, one at a time
    void (*refresh)(Allocation *allocation);
} Remote;

// So many bytes after each allocation are left unused, so that an overrun meets no neighbour.
static inline u64 remote_padding(u64 size) { return PAGE_BYTES + MIN(size, (u64)1 << 20); }

// Makes this the memory backend. Call it before the first allocation.
void remote_use(const Remote *chosen);

// Enters memory that warpgrind did not see being made, as written. It replaces what it overlaps.
Allocation *remote_adopt(Allocation wanted);
bool remote_knows(u64 base, u64 size);   // as exactly one live allocation
Allocation *remote_holding(u64 address); // among the live ones that are known; else NULL
const Allocation *remote_last_live_in(u64 base, u64 size); // that overlaps it; else NULL
// The GPU has freed this range, and may use it again.
void remote_forget(u64 base, u64 size);
// Counts all memory as written, after work that was not checked.
void remote_define_all(void);
void remote_define(Allocation *allocation);

// Between these two, an allocation is fetched when it is first found. With `shares_host`, one that
// the host can reach is not: its `data` is then the memory itself.
void remote_begin_fetching(bool shares_host);
void remote_end_fetching(void);
// Those that were fetched, and the blocks of the device heap that were made meanwhile. It lasts
// until fetching begins again.
const Spans *remote_fetched(void);

bool remote_owns(const Allocation *allocation);            // an array, for one, stays local
void remote_each(AllocationVisitor *visit, void *context); // the live ones, but for registered ones
