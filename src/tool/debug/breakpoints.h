// Breakpoints and watches. A breakpoint finds its instructions in each kernel as that is launched.
#pragma once
#include "tool/debug/expression.h"
#include "tool/debug/watched.h"

typedef struct Breakpoint {
    u32 number;
    bool disabled, temporary;
    bool deleted; // it is never freed, since a stop may still name it
    Coordinates block, thread;
    Expression condition; // its text is NULL if there is none
    u64 hits, ignored;    // so far, and yet to be

    SourceLocation location;
    Map sites;           // CodeSites, by kernel
    const Place *placed; // the first place that was found for it, or NULL

    bool reads, writes; // either makes it a watch
    WatchedPlace watched;
} Breakpoint;

typedef struct Breakpoints {
    VEC(Breakpoint *) all; // by number, from 1
} Breakpoints;

static inline bool breakpoint_is_watch(const Breakpoint *point) {
    return point->reads || point->writes;
}

Breakpoint *breakpoints_add(Breakpoints *list, Breakpoint point);
Breakpoint *breakpoints_find(const Breakpoints *list, u64 number); // NULL if there is none now
// Looks for their instructions in the machine's kernel.
void breakpoints_place(const Breakpoints *list, Machine *machine);

// Each trap's tag is the number. If `only` names a thread, the others pass breakpoints, but not
// watches. Without `halts`, only those with a condition halt.
void breakpoints_arm(const Breakpoints *list, Machine *machine, ThreadId only, bool halts,
                     Traps *traps);
// Narrows the hit to the lanes that meet the condition, and says if any do. One that cannot be
// evaluated is met, and sets the error.
bool breakpoint_applies(const Breakpoint *point, Machine *machine, Hit *hit, Error *error);
