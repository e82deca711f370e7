// Which devices may reach the memory of a pool. It is apart from pool.c so that an engine can be
// linked without the calls.
#include "device/pool.h"

// A graph's own memory is mapped for the devices that use it. On a GPU, the model does not know the
// pools.
bool pool_admits(const Allocation *allocation, int device) {
    const Pool *pool = allocation->api_owner;
    return allocation->keeps_address || !memory_holds_bytes() || pool->access >> device & 1;
}
