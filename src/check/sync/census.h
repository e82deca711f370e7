// Where the threads of a launch are when it is given up, and the finding that says so.
#pragma once
#include "base/vec.h"
#include "check/init/origin.h"

typedef enum Hang { HANG_NONE, HANG_DEADLOCK, HANG_STOPPED } Hang;

// What keeps an mbarrier's phase from ending. All 0 stands for no mbarrier.
typedef struct MbarrierDebt {
    i32 expected, arrivals,
        bytes; // arrivals of each phase; those, and bytes, that have yet to come
    u32 phase; // from 0
} MbarrierDebt;

// Threads that are at one place, and the first of them.
typedef struct Crowd {
    const Place *place;
    bool waiting; // at a barrier or a warp operation, rather than looping
    u64 threads, block;
    u32 thread;
    MbarrierDebt debt; // of the mbarrier that its warp is waiting on
    Testimony testimony;
    bool passing; // it is neither waiting nor at the top of a loop: it was only stopped there
} Crowd;

typedef VEC(Crowd) Census;

// Why a launch that waits is waited for no longer.
typedef enum StandstillKind {
    STANDSTILL_DEADLOCK,  // nothing in the program can release it
    STANDSTILL_AT_EXIT,   // the program ends, and the host might have released it
    STANDSTILL_ISOLATED,  // it is run apart from the host and other streams, which might release it
    STANDSTILL_FOLLOWING, // its device has failed, which has been reported
} StandstillKind;

typedef struct Standstill {
    StandstillKind kind;
    Occasion waiter;   // the call in which the host waits, if `call` is set
    Occasion behind;   // likewise, the first work that cannot start before the launch has ended
    u32 other_waiting; // launches that are stuck too
} Standstill;

typedef struct Stoppage {
    const LaunchInfo *launch;
    Hang hang;
    u64 unstarted_blocks, finished_blocks;
    u32 resident_blocks;
    bool polls_host;
    Standstill why;
} Stoppage;

void census_add(Census *census, Crowd found);
void census_report(Census *census, const Stoppage *stoppage); // and empties it
