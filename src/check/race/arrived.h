// Reads of shared memory that asynchronous copies fill, in a block that is a cluster of its own.
//
// There the shadow outlives barriers, and holds many entries for each line. Once the whole block
// follows every write to a line, its data has arrived, and a plain read can race only with a later
// write. Such reads are just logged. A barrier drops them, and a write before that enters them in
// the shadow first.
#pragma once
#include "check/race/race.h"

typedef struct Arrivals {
    u8 *lines;        // an ArrivalState for each
    WarpOrder anyone; // a warp that follows only what its whole block does
} Arrivals;

void arrivals_begin(Arrivals *arrivals, size_t line_count);
// Whether a plain read may be logged. If so, its lines count as read from now on.
bool arrivals_read(Arrivals *arrivals, const Shadow *shadow, const RaceAccess *access);
// Notes a write. Returns whether logged reads may have touched its lines.
bool arrivals_write(Arrivals *arrivals, const RaceAccess *access);
void arrivals_forget_reads(Arrivals *arrivals, size_t line_count);
