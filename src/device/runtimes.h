// The CUDA runtimes in the process. Their major version decides some layouts, and a library with a
// static runtime, such as one of Python's, may have another than the rest of the program.
#pragma once
#include "memory/bits.h"

void runtimes_add_shared(u32 major);
void runtimes_add_static(Range object, u32 major); // the addresses of the object that holds it

u32 runtimes_callers_version(void); // of the runtime through which this thread has come
