// The accesses to each allocation that the host does not yet know to be complete. The caller
// serialises these. `host` is what the host knows; `busy` says that another thread is in the middle
// of an operation, so that memory may be changing.
#pragma once
#include "check/streams/operation.h"

// Reports the operation's races, then keeps its sites' bytes, which it takes from the footprint.
void pending_add(Footprint *footprint, const Clock *host, bool busy);
// The host has waited: gives it back the memory of finished operations.
void pending_retire(const Clock *host, bool busy);
void pending_forget(Allocation *allocation);
void pending_host_faults(Allocation *allocation, u64 offset, Touch touch, StackId stack,
                         const Clock *host);
