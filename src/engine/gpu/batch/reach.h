// The allocations that one launch of an instrumented kernel may touch, and how.
#pragma once
#include "engine/gpu/batch/compiled.h"

typedef struct Reached {
    Allocation *allocation;
    u32 uses;
    const Place *loaded_at, *stored_at;
} Reached;

typedef struct Reaches {
    Reached items[MOST_WINDOWS];
    u32 count;
    const Reached *windows[MOST_WINDOWS]; // NULL where the kernel may touch nothing
    u32 window_count;
} Reaches;

// `exact` says that other work may run beside it. False if the launch is for the CPU to check.
bool reaches_find(Reaches *reaches, const CompiledKernel *loaded, const Work *work, bool exact);

static inline bool uses_store(u32 uses) { return uses & (USE_WRITES | USE_UPDATES); }
static inline bool uses_load(u32 uses) { return uses & (USE_READS | USE_POLLS); }
