// The processes that the program has started. The launcher adopts those that lose their parent.
#pragma once
#include "base/vec.h"

#include <sys/types.h>

typedef VEC(pid_t) Pids;

// A shell may have given the launcher children of its own, as for `2> >(tee log)`.
void descendants_exclude_present(void);
Pids descendants(void); // those that are alive; free the vector

// False only where that is certain, as for `sleep`: the process needs no library but libc, and has
// no way to load one or to start a program.
bool process_may_use_cuda(pid_t pid);
char *process_name(pid_t pid);
