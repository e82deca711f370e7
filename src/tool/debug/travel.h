// Moves the session through time, until a goal, a breakpoint or a finding stops it.
#pragma once
#include "tool/debug/search.h"

typedef enum FindingPolicy {
    FINDINGS_PASSED,
    FINDINGS_NEW, // those that nobody knew of stop it
    FINDINGS_ALL, // so do those that have been stopped at before, or are still to be shown
} FindingPolicy;

// A goal that is reached gives STOP_STEP, with the focus on the thread of its hit. One that stays
// in its launch gives that too, with no focus, when the launch ends.
Stop travel_forward(DebugSession *session, Goal *goal, FindingPolicy findings);
Stop travel_back(DebugSession *session, Goal *goal, FindingPolicy findings);
Stop travel_continue(DebugSession *session, bool backwards);

// "Old value = 1\nNew value = 2", of a hit that has run. It leaves the session just after that, or
// before.
char *travel_over_write(DebugSession *session, const WatchedPlace *watched, const Hit *hit,
                        bool ends_after);
