// Runs a function in a copy of this process that can change nothing outside itself: not the
// program's memory, shared or not, and not its files. The program sees no child and no signal, and
// its fork handlers do not run.
#pragma once
#include "base/base.h"

// Zeroed memory through which the copies answer. There is one such area at a time.
void *sandbox_open(size_t size);
void sandbox_close(void);

// Only the calling thread exists in the copy, which may make copies in turn. It is killed when it
// has used so much processor time, or waited much longer. Returns whether the function returned,
// and adds the time that it used, with its own copies, to `spent`.
bool sandbox_run(void (*function)(void *), void *argument, double seconds, double *spent);

// Makes such a copy that goes on from here, with no limit on its time, and may outlive this
// process. It returns as fork does. The copy must end with sandbox_leave.
// It keeps one descriptor, perhaps under another number.
long sandbox_fork(int *kept);
// In a copy, shared memory changes when the original writes it. The first of these notes bytes that
// must not. The second then replaces their mappings, in which all else becomes zeros. From then on,
// a protected page is made private when it is touched.
void sandbox_keep(void *bytes, size_t size);
void sandbox_detach(void);
_Noreturn void sandbox_leave(void);
// For a process whose copies write to no shared memory. They then need not read /proc.
void sandbox_needs_no_protection(void);

bool sandbox_is_inside(void); // whether this is such a copy
