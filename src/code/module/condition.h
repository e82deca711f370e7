// Under a real driver, the handle of a conditional node is just a number. So its value is kept in a
// table of words, one table for each executable graph, at a place that is hashed from the handle.
#pragma once
#include "base/base.h"

// The factor is 2^64 over the golden ratio, which keeps handles that count up far apart.
#define CONDITION_FACTOR UINT64_C(0x9e3779b97f4a7c15)
enum { CONDITION_BITS = 12, CONDITION_TABLE_BYTES = 4 << CONDITION_BITS };

static inline u64 condition_offset(u64 handle) {
    return 4 * (handle * CONDITION_FACTOR >> (64 - CONDITION_BITS));
}
