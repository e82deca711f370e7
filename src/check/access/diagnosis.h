// What is known of a bad access. report.c finds and describes it, spread.c adds the rest of its
// launch, and causes.c says why it happened.
#pragma once
#include "check/access/report.h"

typedef enum Fault {
    FAULT_BOUNDS,
    FAULT_NULL,
    FAULT_WILD,
    FAULT_READ_ONLY,
    FAULT_ALIGNMENT,
    FAULT_DEAD,
    FAULT_HOST,
    FAULT_FOREIGN,
} Fault;

// The threads that went wrong at one place in one way, and how far.
typedef struct FaultSpread {
    u64 threads, blocks;
    u64 lowest, highest;   // threads, numbered through the whole grid
    i64 nearest, farthest; // offsets, on the side of the first bad lane
    bool both_sides;
    bool capped; // there are more threads than were counted
} FaultSpread;

enum { MOST_OTHER_PLACES = 3 };

// The first bad lane stands for all.
typedef struct Diagnosis {
    const BadAccess *access;
    Fault fault;
    Allocation *allocation; // or NULL
    const char *variable;
    u64 address, object_size;
    i64 offset;
    u32 thread, element_size;
    u32 lanes;         // those of the access that went wrong in the same way
    u64 host_argument; // of FAULT_HOST: the kernel's argument that it came from, or 0
    FaultSpread spread;
    Testimony testimony;
    const Place *other_places[MOST_OTHER_PLACES]; // that have the same cause
} Diagnosis;

// report.c
Finding *diagnosis_describe(const Diagnosis *found);

// spread.c: counts these lanes, and sends the finding if it is new.
void spread_report(u64 key, const Diagnosis *found);

// causes.c: these add help, and the cause where it shows.
void causes_of_overrun(Finding *finding, const Diagnosis *found);
void causes_of_host_pointer(Finding *finding, const Diagnosis *found);
