// Makes a draft into a reproducer that others may see: with the fewest blocks and bytes that still
// show its first finding.
#pragma once
#include "finding/reproducer/reproducer.h"

typedef struct ShrinkOptions {
    double seconds; // of processor time
    bool anonymous; // names are replaced, and the finding's numbers may change if that frees data
} ShrinkOptions;

typedef struct ShrinkResult {
    char *text; // the stored form, which has been read back and replayed
    size_t size;
    double replay_seconds;
    bool ran_out_of_time;
    u32 further_findings; // that a replay has, and the program's run had not
} ShrinkResult;

// The error says why the launch makes no reproducer.
bool shrink(Reproducer *draft, ShrinkOptions options, ShrinkResult *result, Error *error);
