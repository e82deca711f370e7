// The host reads results from pinned or managed memory that hold no value.
#pragma once
#include "check/access/host_access.h"
#include "memory/bits.h"

// After a launch has stored to the allocation: the offsets at which a read by the host is worth a
// look. Empty for most.
Range host_read_suspects(Allocation *allocation);
void host_read_check(const Allocation *allocation, const HostAccess *access);
