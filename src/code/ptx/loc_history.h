// The .loc directives of one function so far. They tell where copied code was inlined.
//
// The compiler spells out a chain of inlined calls only once. Where it has copied code, as in
// unrolling a loop, each .loc names just the position of its direct caller, and that caller may
// have been inlined in several lines. But a copy has its directives in the order of the original.
// So a cursor follows the original, and an ambiguous .loc means the next one there that reads the
// same.
#pragma once
#include "base/map.h"
#include "base/place.h"
#include "base/vec.h"

// A zeroed one is empty.
typedef struct LocHistory {
    VEC(const Place *) places;
    Map indexes;   // into `places`, by a directive's spelling and by its place
    size_t cursor; // the index at which searches start
} LocHistory;

// The place of the next earlier directive that is spelled alike; NULL if there is none.
const Place *loc_history_expected(const LocHistory *history, u64 spelling);
// `spelling` is a hash of all that the directive says.
void loc_history_add(LocHistory *history, u64 spelling, const Place *place);
void loc_history_free(LocHistory *history);
