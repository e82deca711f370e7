// The accesses to each allocation that the host does not yet know to be complete. The caller
// serialises these.
#pragma once
#include "check/streams/operation.h"

// Reports the operation's races, then keeps its sites' bytes, which it takes from the footprint.
// `settled` is what every operation that has yet to end follows.
void pending_add(Footprint *footprint, const Clock *settled);
u64 pending_count(void); // one more than the operations that have been added
void pending_forget(Allocation *allocation);
