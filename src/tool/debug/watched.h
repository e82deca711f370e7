// Something whose writes can be looked for: some bytes of memory, or a variable in one thread's
// registers.
#pragma once
#include "tool/debug/datum.h"
#include "tool/debug/locations.h"

typedef struct WatchedPlace {
    const char *text;
    const ValueType *type;
    ThreadId who; // that named it
    u64 launch;   // the only one in which it exists; 0 for global memory
    u64 address;
    MemorySpot spot;
    const SourceVariable *variable; // NULL for memory
    u32 depth;                      // of that variable's call
    CodeSites assignments;
} WatchedPlace;

bool watched_from(const Viewpoint *view, Datum datum, const char *text, WatchedPlace *watched,
                  Error *error);
// `like` has the tag and the manner of the traps.
void watched_arm(const WatchedPlace *watched, const Machine *machine, Trap like, Traps *traps);
bool watched_is_hit(const WatchedPlace *watched,
                    const Hit *hit); // rather than its namesake in a caller

// Its value now, as the thread sees it if it is global. False if it has none.
bool watched_value(const WatchedPlace *watched, Machine *machine, ThreadId reader, Viewpoint *view,
                   Datum *datum);
char *watched_text(const WatchedPlace *watched, Machine *machine, ThreadId reader);
