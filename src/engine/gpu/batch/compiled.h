// The instrumented forms of the program's kernels, compiled for one context. Under the API lock.
#pragma once
#include "engine/gpu/batch/card.h"

enum { MOST_SAMPLES = 16 }; // of one kernel

typedef struct CompiledKernel {
    InstrumentedKernel instrumented;
    Kernel *kernel;
    const GpuFunction *function; // NULL if the kernel could not be instrumented
    Error why_none;              // then, what it does, such as "launches kernels"
    GpuModule *module;           // set in one of the kernels that were compiled together
    GpuModule *owner; // the program's module; NULL if this kernel is to be compiled again
    // What its launches have shown; see suspect.h.
    bool suspected; // one was suspect, so its later ones are not batched
    CheckSet muted;
    bool is_harmful; // a muted check guards against a fault that the GPU would not survive
    bool has_benign_races;
    u32 leniency;       // that it has, and that it has turned out to need
    u32 heap_doublings; // see launch_heap.h
    bool needs_cells;   // see tally.h
    // See sampling.h.
    u64 sampled[MOST_SAMPLES];
    u32 sample_count;
} CompiledKernel;

// `aliased` is as in InstrumentOptions. A kernel that needs more leniency gives way to that form.
CompiledKernel *compiled_for(Card *card, const GpuKernel *real, const LaunchShape *shape,
                             bool aliased);
void compiled_unload(GpuModule *owner); // of the current context
