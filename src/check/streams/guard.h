// Keeps the host out of pinned and managed memory that unfinished work is using, by protecting the
// program's view of it. Only a page that is in use from end to end is protected. So every fault is
// a race, and a correct program never meets one, not even in a system call. Not thread-safe.
#pragma once
#include "check/streams/operation.h"

typedef enum Shield { SHIELD_NONE, SHIELD_WRITES, SHIELD_ALL } Shield;

typedef struct Guard {
    Moment until;
    Range pages;
    Shield shield;
} Guard;

// Of one allocation. A zeroed one is empty.
typedef struct Guards {
    VEC(Guard) list;
    u8 *shields; // a Shield for each page, as it is now
} Guards;

// `sites` are all that one operation did to the allocation.
void guards_add(Guards *guards, OperationSite *const *sites, size_t count, Moment until);
void guards_retire(Guards *guards, const Allocation *allocation, const Clock *host);
void guards_lift(Guards *guards, const Allocation *allocation); // all of them
void guards_forget(Guards *guards);                             // the pages are gone

// A hash of some of these bytes, chosen where protection cannot reach. It costs little.
u64 guards_sample(const Allocation *allocation, const Extents *bytes);
