// The accesses to each allocation that the host does not yet know to be complete. The caller
// serialises these. `host` is what the host knows.
#pragma once
#include "check/streams/operation.h"

// Reports the operation's races, then keeps its sites' bytes, which it takes from the footprint.
void pending_add(Footprint *footprint, const Clock *host);
void pending_forget(Allocation *allocation);
