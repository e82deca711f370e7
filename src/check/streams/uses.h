// What unfinished work does to one allocation that the host can reach. Not thread-safe.
#pragma once
#include "check/streams/guard.h"
#include "check/streams/operation.h"

enum { USE_PAGE_RUNS = 8 };

typedef struct PendingUse {
    Operation operation;
    const Place *place;
    Touch touch;
    Extents bytes;
    Range pages[USE_PAGE_RUNS]; // they hold all the bytes; those at the end may be empty
    // A flag is a word by which a kernel tells the host that work is done. The host may read it.
    bool is_flag;
    Clock clock; // of a flag: that work
} PendingUse;

// Oldest first. A zeroed list is empty.
typedef struct Uses {
    VEC(PendingUse) list;
    u32 flags;
} Uses;

// These three return a range that holds the pages whose needs have changed.
Range uses_add(Uses *uses, const Footprint *footprint, const OperationSite *site, bool is_flag);
Range uses_retire(Uses *uses, const Clock *host);
Range uses_drop_all_but_flags(Uses *uses);
void uses_release(Uses *uses);

// Raises each page's Shield to what the uses need. The estimate may be too high.
void uses_estimate_shields(const Uses *uses, Range pages, u8 *shields);
// Exactly what they need for these offsets.
Shield uses_shield(const Uses *uses, Range bytes);
// The latest use that the host may not meet with this touch, and their first common byte; or NULL.
const PendingUse *uses_conflict(const Uses *uses, Range bytes, Touch touch, u64 *offset);
// Adds what the flags among these bytes tell the host. False if there is none.
bool uses_read_flags(const Uses *uses, Range bytes, Clock *told);
// The same for the flags that the host could read without a fault.
bool uses_exposed_flags(const Uses *uses, const Guards *guards, Clock *told);
