// warpgrind's own threads inside the user's process, and what the program's threads are doing.
#pragma once
#include "base/base.h"

// Starts a detached thread that takes none of the program's signals.
bool thread_start(void *(*function)(void *), void *argument);

typedef struct ProgramThreads {
    u32 active;  // running, or asleep for a set time
    u32 in_io;   // waiting for a file, a socket or another process
    u32 blocked; // waiting for another thread, with no time limit
} ProgramThreads;

// Says that the program is one of warpgrind's own, whose only thread is the one that waits.
void program_has_one_thread(void);
// All but warpgrind's own, the caller, and those for which `is_excluded` holds.
ProgramThreads program_threads(bool (*is_excluded)(int thread_id));
