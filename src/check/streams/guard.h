// Protects pages of the program's view of pinned, registered and managed memory, so that the host
// faults where it touches them. Pages are numbered from address 0. Not thread-safe.
#pragma once
#include "check/streams/extents.h"
#include "memory/memory.h"

typedef enum Shield { SHIELD_NONE, SHIELD_WRITES, SHIELD_ALL } Shield;

// Of one allocation.
typedef struct Guards {
    Range pages; // those that may be protected
    u8 *shields; // a Shield for each of them, as it is now; NULL until one is
} Guards;

static inline Range pages_of(u64 address, u64 size) {
    return (Range){address / PAGE_BYTES, divide_up(address + size, PAGE_BYTES)};
}

Guards guards_new(const Allocation *allocation);
void guards_free(Guards *guards); // opens every page

// `wanted` has a Shield for each of the pages. When the process is short of mappings, a page may
// get less than that, but never more.
void guards_set(Guards *guards, Range pages, const u8 *wanted);
Shield guards_at(const Guards *guards, u64 page);

// A count that rises whenever a page changes. Thread-safe.
u64 guards_changes(void);
