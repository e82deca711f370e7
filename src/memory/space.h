// The addresses that allocations get: one inaccessible reservation, cut into tiers of equal slots.
// An allocation sits alone near the middle of a slot. Only the memory layer uses this.
#pragma once
#include "memory/bits.h"
#include "memory/memory.h"

// The caller serialises these two. The record comes with `base` set and, if it is being reused,
// otherwise as it was left; NULL if no slot is left. A `packed` slot is small, and its neighbours
// are packed too, so that the host may be given access to any number of them in one mapping.
Allocation *space_take(u64 size, bool packed);
void space_release(Allocation *allocation);

enum { SPACE_PACKED_SLOT = 128 << 10, SPACE_PACKED_LIMIT = SPACE_PACKED_SLOT / 2 };

// Lock-free.
Range space_packed_range(void); // the addresses of all packed slots, which are the highest
bool space_contains(u64 address);
Allocation *space_find(u64 address); // in the reservation; NULL if the slot was never used
// The same for any address: one outside the reservation is left to `otherwise`.
Allocation *space_find_or(u64 address, Allocation *(*otherwise)(u64 address));
void space_each(AllocationVisitor *visit, void *context);
