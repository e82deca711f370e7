// Watches the host's use of pinned and managed memory while work that touches it is unfinished.
// Thread-safe. It may be called with the lock of the order held, and never calls the order with
// its own lock held.
#pragma once
#include "check/streams/operation.h"

// An operation has ended, and footprint_finish has run. `host` is what the host knows.
void watch_add(const Footprint *footprint, const Clock *host);
// The host has waited, and now knows `host`: gives it back the memory of finished operations.
void watch_retire(const Clock *host);
// The allocation is about to be freed.
void watch_forget(Allocation *allocation);
// The host faulted inside a live pinned or managed allocation. Reports the race and lets it go on.
void watch_host_faults(Allocation *allocation, u64 offset, Touch touch, StackId stack);
