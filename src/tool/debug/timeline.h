// The program's launches as one line of ticks, any of which can be gone back to. The process itself
// only ever goes forward. An earlier tick is reached by copying the last checkpoint before it and
// running that copy, which takes the same course because the engine's schedule is fixed.
#pragma once
#include "tool/debug/machine.h"

#include <poll.h>

typedef struct Timeline {
    VEC(struct pollfd) sockets; // the one that listens, and then those of released processes
    VEC(LaunchStretch *) stretches;
    Machine *original; // NULL while the program is in host code
    Machine *now;      // the original or a copy; NULL for the present of a program in host code
    u64 next_tick, launch_count;
    bool has_forgotten; // some launches, to save memory
    u64 moves;          // it grows whenever `now` changes or runs
} Timeline;

bool timeline_open(Timeline *timeline, const char *folder, Error *error);
void timeline_forget(Timeline *timeline); // ends the checkpoints
void timeline_close(Timeline *timeline);

// With no `now`: waits so long for the program to begin a launch, and then makes that `now`.
void timeline_await(Timeline *timeline, int milliseconds);
bool timeline_is_between(const Timeline *timeline); // `now` has no more ticks in its stretch
void timeline_next_stretch(Timeline *timeline);     // from there, to the next or to host code
void timeline_go_to_host(Timeline *timeline);

// Runs `now` within its stretch. It stops at `until`, at a trap that halts, or after a short time.
bool timeline_run(Timeline *timeline, u64 until, const Traps *traps, Hits *hits, Error *error);
// Makes `now` a machine at a tick that has been reached before.
bool timeline_seek(Timeline *timeline, u64 tick, Error *error);
LaunchStretch *timeline_stretch_at(const Timeline *timeline, u64 tick); // NULL if it is forgotten

// For a copy that the caller has made, as timeline_run.
bool copy_run(Machine *copy, u64 until, const Traps *traps, Hits *hits, Error *error);
Machine *copy_of(Machine *machine, Error *error);
