// Lines that one warp has to itself, each of its lanes working in a slice of its own: an element of
// an array of structs, or a row.
//
// Such accesses cannot race with one another, so they are only logged, once for the whole warp. The
// lines point to the log. Any other access to such a line first enters the line's share of the log
// in it, and the lanes that use the line no longer go by the log.
#pragma once
#include "check/race/table.h"

// A plain access whose lanes are evenly spaced, with gaps between them.
typedef struct Comb {
    WarpOrder *order;
    const Allocation *allocation; // NULL for shared memory
    u32 site, flags, size;
    u32 lanes, stride;
    i64 origin; // the shadow's byte for lane 0
    u64 end;    // of the object, likewise
} Comb;

// Narrower slices would share most of their lines with other warps.
enum { NARROWEST_STRIDE = 8, LONGEST_STRIDE = 1 << 24 };

// Logs the access for as many of its lanes as it can, and leaves those in the comb. The caller
// makes their accesses and then calls slices_end. NULL, with nothing logged, if that would be no
// lane, or not all of `needed`.
struct Slices *slices_begin(const Shadow *shadow, Comb *comb, u32 needed);
void slices_end(struct Slices *slices);

// Takes those lanes of a plain access that it can, and returns the others.
u32 slices_check(const Shadow *shadow, RaceAccess *access);

// Gives a line that points to a log entries or a table instead. The caller holds its lock.
void slices_release(const Shadow *shadow, Line *line, WarpOrder *running);
