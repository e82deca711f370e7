// The twins of the program's kernels, compiled for one context. Under the API lock.
#pragma once
#include "engine/gpu/batch/card.h"

typedef struct LoadedTwin {
    InstrumentedKernel twin;
    const Kernel *kernel;
    u64 function;   // 0 if the kernel has no twin
    Error why_none; // a predicate of the kernel, such as "runs in clusters"
    u64 module, owner;
    bool suspected; // of one launch so far
} LoadedTwin;

LoadedTwin *twin_for(Card *card, const RealKernel *real);
void twins_unload(u64 owner); // of the current context
