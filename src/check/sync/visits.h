// A block's shared memory exists only while the block runs. Other blocks of its cluster, and its
// own bulk copies, are visitors there: each must follow the block's start, and come before its end.
// Both are judged by happens-before, so it does not matter which block ran first here.
#pragma once
#include "check/race/happens.h"

typedef struct Visit {
    WarpOrder *visitor;
    u32 site, lanes;
    Agent agent;
    const char *verb; // "reads"
    bool strong;      // an atomic or volatile access, which the block may be polling for
    bool too_late;    // the block has exited in this very run
    bool polled;      // the visitor's block has read a flag, which may have told it of the start
} Visit;

// `visits` belongs to the visited block, and starts empty.
void visits_add(Map *visits, const BlockOrder *host, const Visit *visit);
// After the block's last thread has exited. `polled` says whether one of them has read a flag.
void visits_judge(const Map *visits, BlockOrder *host, bool polled);
void visits_free(Map *visits);
