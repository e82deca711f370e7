// warpgrind runs on the program's threads, whose stacks may be as small as 16 KiB. Work that needs
// more moves to a stack of its own. Thread-safe.
#pragma once
#include "base/base.h"

// Calls the function on a spare stack. It is safe in a signal handler, and can be unwound through.
void spare_stack_run(void (*function)(void *), void *argument);
// The same, but it stays on the thread's stack if that has room.
void spare_stack_run_if_short(void (*function)(void *), void *argument);
bool spare_stack_in_use(void); // by this thread

bool thread_stack_holds(u64 address); // the calling thread's own
