// What warpgrind does when the process is a Python interpreter.
#pragma once
#include "finding/finding.h"

// The Python stack of this thread, or 0 if it has none. This takes the interpreter's lock, so hold
// no other.
StackId python_enter(void);
