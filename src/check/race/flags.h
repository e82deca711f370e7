// What atomic and volatile accesses publish at an address, and pass on to those who read it.
#pragma once
#include "check/race/happens.h"

// One atomic or volatile access by lanes that share an address, taken in rising order. The caller
// keeps other host threads from that address meanwhile.
typedef struct FlagAccess {
    u64 address; // any number that names the word
    u32 lanes;
    Level level;
    bool in_cluster; // shared memory
    bool reads, writes, acquires, releases;
    bool observes; // the value that it reads is used
    // A grid-wide barrier's word. Its readers get the last complete generation, or else a late one
    // would acquire arrivals at the next barrier too, and hide the races before that.
    bool generational, ends_generation;
} FlagAccess;

void flag_access(WarpOrder *warp_order, const FlagAccess *access);
// The same for a store of device scope by all lanes, in order, to the words of the line at
// `address`, in a launch where nothing releases beyond its block.
void flag_store_line(WarpOrder *warp_order, u64 address);
void flags_free(Map *flags);

// The caller sets the detector's public fields before the first.
void detector_begin(Detector *detector);
void detector_end(Detector *detector);
