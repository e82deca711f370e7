// Reports a subscript that leaves its row, or its member of a struct. Thread-safe.
#pragma once
#include "check/init/origin.h"
#include "code/ir/subscripts.h"

typedef struct BadSubscript {
    const Place *place; // with its callers; never freed
    const LaunchInfo *launch;
    const InnerArray *array;
    i64 index;
    u64 block; // linear indices of the first thread that used it
    u32 thread;
    Witness witness;
} BadSubscript;

void subscript_report(const BadSubscript *bad, u64 count);
