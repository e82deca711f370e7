// One debugging session, as both front ends see it: the program, the tick that it is shown at, and
// the thread in focus.
#pragma once
#include "tool/debug/breakpoints.h"
#include "tool/debug/debuggee.h"
#include "tool/debug/timeline.h"

// A thread at a tick. Tick 0 is none.
typedef struct ThreadMoment {
    u64 tick;
    ThreadId who;
} ThreadMoment;

// An error or a warning of this run.
typedef struct FindingSighting {
    Record record;
    u64 noticed;       // the tick whose instruction caused it; 0 if it came outside a launch
    u64 newest;        // the last tick that had been reached by then
    bool is_announced; // it need not stop the program any more
    bool is_visited, is_placed;
    // Where to stop for it, and the earlier access of a race or the source of a bad value.
    ThreadMoment sides[2];
} FindingSighting;

typedef enum StopKind {
    STOP_FAILED, // the position may have changed all the same
    STOP_STEP,
    STOP_BREAKPOINT, // or a watch
    STOP_FINDING,
    STOP_INTERRUPTED,
    STOP_BEGINNING, // of what is kept
    STOP_EXITED,
} StopKind;

typedef struct Stop {
    StopKind kind;
    const char *remark; // lines for the user, or NULL
    const Breakpoint *breakpoint;
    const FindingSighting *sighting;
    bool is_again; // that has been stopped at before
} Stop;

typedef struct DebugSession {
    Debuggee *debuggee;
    // Called often while the program runs, if it is set. It may change the breakpoints.
    bool (*wants_pause)(struct DebugSession *session);
    bool is_running; // the program has been started; it may have exited since
    Timeline timeline;
    Breakpoints breakpoints;
    bool passes_findings; // does not stop at them
    VEC(FindingSighting *) sightings;
    Map sighted;
    const FindingSighting *last_sighting; // that was stopped at
    bool has_focus;
    ThreadId focus;
    u32 frame; // of its stack, from the innermost
} DebugSession;

bool session_start(DebugSession *session, char **arguments, const char *input,
                   Error *error); // perhaps again
void session_end(DebugSession *session);
bool session_is_interrupted(DebugSession *session); // since this was last asked

const LaneGroup *session_group(const DebugSession *session); // of the focus; NULL if there is none
bool session_view(const DebugSession *session, Viewpoint *view, Error *error);
void session_focus(DebugSession *session,
                   ThreadId who);                   // in its innermost frame that is the user's
void session_focus_anywhere(DebugSession *session); // on the running lanes, or others, or none
bool session_go_to(DebugSession *session, ThreadMoment moment, Error *error);
ThreadMoment session_moment(const DebugSession *session); // tick 0 for the present of host code
void session_return_to(DebugSession *session, ThreadMoment moment, u32 frame);

static inline Stop stop_failed(const Error *error) {
    return (Stop){STOP_FAILED, .remark = xformat("%s", error->text)};
}
