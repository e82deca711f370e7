// Where the threads of a launch are when it is given up, and the finding that says so.
#pragma once
#include "base/vec.h"
#include "check/init/origin.h"

typedef enum Hang { HANG_NONE, HANG_DEADLOCK, HANG_STOPPED } Hang;

// What keeps an mbarrier's phase from ending. All 0 stands for no mbarrier.
typedef struct MbarrierDebt {
    i32 expected, arrivals,
        bytes; // arrivals of each phase; those, and bytes, that have yet to come
} MbarrierDebt;

// Threads that are at one place, and the first of them.
typedef struct Crowd {
    const Place *place;
    bool waiting; // at a barrier or a warp operation, rather than looping
    u64 threads, block;
    u32 thread;
    MbarrierDebt debt; // of the mbarrier that its warp is waiting on
} Crowd;

typedef VEC(Crowd) Census;

typedef struct Stoppage {
    const LaunchInfo *launch;
    Hang hang;
    u64 unstarted_blocks;
    u32 resident_blocks;
    bool may_wait_outside; // for the host, or for another stream
} Stoppage;

void census_add(Census *census, Crowd found);
void census_report(Census *census, const Stoppage *stoppage); // and empties it
