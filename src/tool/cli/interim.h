// What the launcher learns, and tells, while the program still runs: its errors so far, and how
// long it is going to take.
#pragma once
#include "tool/cli/journals.h"
#include "tool/cli/options.h"

// A zeroed one is that of a run that has just begun.
typedef struct Interim {
    u64 grave;      // the sum of the journals' counts, when they were last read
    bool has_error; // by the user's own choice of suppressions and warnings
    Map shown;      // the errors that have been told
    bool advised;   // on how to make the run shorter
    u64 launch;     // the number of the one that was last seen running
    double launch_seen;
} Interim;

// Judges what the journals have gained, and lets the processes that wait for that go on unless
// there is an error. With `tells`, each new error gets a line on standard error.
void interim_judge(Interim *interim, const Options *options, const Journals *journals, bool tells);

// Says once that the run will be long, and which options shorten it. `seconds` is its age.
void interim_advise(Interim *interim, const Options *options, const Journals *journals,
                    double seconds);
