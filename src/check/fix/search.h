// Looks for the fixes of one launch. It runs in a sandbox, and each trial in one of its own.
// Private to this folder.
#pragma once
#include "check/fix/change.h"

enum { MOST_TRIAL_FINDINGS = 256, MOST_TARGETS = 32 };

typedef struct TrialFinding {
    u64 key;
    FindingKind kind;
    Severity severity;
} TrialFinding;

// What one run gave.
typedef struct Trial {
    bool completed;
    u32 count;
    TrialFinding findings[MOST_TRIAL_FINDINGS];
} Trial;

typedef enum Prospect {
    PROSPECT_NO_TIME, // until the search gets to it
    PROSPECT_FIXED,
    PROSPECT_COVERED,      // by the fix of an earlier target
    PROSPECT_NO_CANDIDATE, // or no source to put one in
    PROSPECT_NOT_REPEATED,
    // Every candidate failed.
    PROSPECT_ONE_STATEMENT, // both sides are in one
    PROSPECT_ROUNDS,        // likewise, but it is in a loop that has no barrier
    PROSPECT_DIVERGENT,     // every barrier was a fault of its own
    PROSPECT_FAILED,
} Prospect;

// A race to find a fix for.
typedef struct FixTarget {
    const RaceSummary *race;
    Prospect prospect;
    // Of a fix.
    WrittenFix fix;
    u64 blocks; // that it was tried on
    u32 key_count;
    u64 keys[MOST_TRIAL_FINDINGS]; // of the findings that it removes
} FixTarget;

// It lies in the sandbox's shared area.
typedef struct FixSearch {
    const RacyLaunch *launch;
    double seconds; // that it may use
    u32 target_count;
    FixTarget targets[MOST_TARGETS];
    Trial trial; // the last one
} FixSearch;

void search_fixes(void *shared); // takes a FixSearch
