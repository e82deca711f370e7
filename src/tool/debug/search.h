// Looks through the past for hits, the latest first. It repeats one piece between two checkpoints
// at a time, in a copy of its own, so the session stays where it is.
#pragma once
#include "tool/debug/session.h"

// What a run is after. A larger struct begins with it. Its traps have the tag 0.
typedef struct Goal {
    void (*arm)(struct Goal *goal, Machine *machine, Traps *traps); // may be NULL, as may the next
    // Whether the run is over. Going forward, the machine is halted at the hit; going back it is
    // NULL.
    bool (*take)(struct Goal *goal, Machine *machine, const Hit *hit);
    Hit found; // going back: the best so far, which `take` sets. It stands once its launch is left
    bool stays_in_launch;
    bool heeds_breakpoints;
    bool is_of_focus; // other threads pass the breakpoints
} Goal;

static inline Trap trap_for(TrapKind kind, ThreadId who) {
    return (Trap){kind, .who = who, .most_depth = UINT32_MAX};
}
void goal_arm(DebugSession *session, Goal *goal, Machine *machine, bool forward, Traps *traps);

// Among the ticks below `limit` and from `least` on. It leaves what it finds in the goal, with the
// tag of a breakpoint if it was one, or with tick 0. False on failure or after an interrupt.
bool search_back(DebugSession *session, Goal *goal, u64 least, u64 limit, Error *error);
u64 search_limit(const DebugSession *session); // for all that lies before the session's position
