// Keeps the programs that a checked process starts under the check. Nothing here allocates, since
// it runs after vfork and in signal handlers.
#pragma once
#include "base/base.h"

// On the GPU engine, libc_calls.c is in another library than this.
#define FOR_LIBC_CALLS __attribute__((visibility("default")))

// Starts a program in the way that `how` describes, with this environment.
typedef int Starter(void *how, char *const *environment);

// Calls `start` with the environment and whatever warpgrind needs that it has lost. If the program
// cannot be followed even so, the run is incomplete.
FOR_LIBC_CALLS int warpgrind_start_program(const char *program, bool search_path,
                                           char *const *environment, Starter *start, void *how);
// For system and popen, which pass on the process's own environment. This one may allocate.
FOR_LIBC_CALLS void warpgrind_mend_environment(void);
// The process is about to end by _exit or exec; or, with false, the exec has failed.
FOR_LIBC_CALLS void warpgrind_process_leaves(bool leaves);
