// A set of byte offsets in one allocation: sorted ranges while they are few, then a bit a byte.
// Not thread-safe.
#pragma once
#include "base/vec.h"
#include "memory/bits.h"

typedef VEC(Range) Ranges;

// Start with {.limit = the allocation's size}.
typedef struct Extents {
    u64 limit;
    Range hull; // empty while the set is
    Ranges ranges;
    size_t settled; // so many leading ranges are sorted and apart
    u64 sorted;     // ranges, in all the sorts so far
    u64 *bits;      // replaces the ranges
} Extents;

static inline bool range_is_empty(Range range) { return range.begin >= range.end; }

static inline Range range_common(Range a, Range b) {
    return (Range){MAX(a.begin, b.begin), MIN(a.end, b.end)};
}

static inline Range range_hull(Range a, Range b) {
    if (range_is_empty(a)) return b;
    return (Range){MIN(a.begin, b.begin), MAX(a.end, b.end)};
}

static inline bool range_covers(Range outer, Range inner) {
    return outer.begin <= inner.begin && inner.end <= outer.end;
}

int range_order(const void *a, const void *b); // by their beginnings, for qsort

void extents_add(Extents *set, Range range);
void extents_add_many(Extents *set, const Range *ranges, size_t count); // none is empty
void extents_add_all(Extents *set, const Extents *other);
// Must come between adding to a set and reading it.
void extents_settle(Extents *set);
void extents_free(Extents *set);

// The first run of members at or after `from`; empty if there is none.
Range extents_next(const Extents *set, u64 from);
Range extents_first_common(const Extents *a, const Extents *b); // empty if there is none
bool extents_cover(const Extents *outer, const Extents *inner);

#define EXTENTS_EACH(run, set)                                                                     \
    for (Range run = extents_next(set, 0); !range_is_empty(run);                                   \
         (run) = extents_next(set, (run).end))
