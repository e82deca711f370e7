// The instrumented forms of the program's kernels, compiled for one context. Under the API lock.
#pragma once
#include "engine/gpu/batch/card.h"

typedef struct CompiledKernel {
    InstrumentedKernel instrumented;
    const Kernel *kernel;
    const GpuFunction *function; // NULL if the kernel could not be instrumented
    Error why_none;              // then, what it does, such as "runs in clusters"
    GpuModule *module;           // set in one of the kernels that were compiled together
    GpuModule *owner; // the program's module; NULL if this kernel is to be compiled again
    bool suspected;   // it has found a launch suspect, so its later ones are not batched
} CompiledKernel;

CompiledKernel *compiled_for(Card *card, const GpuKernel *real);
void compiled_unload(GpuModule *owner); // of the current context
