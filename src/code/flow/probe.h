// Works out where one thread would store, from a launch's shape and parameters alone. The thread
// need not be in the grid, so this can tell what a larger grid would have written.
#pragma once
#include "base/vec.h"
#include "code/module/module.h"

typedef struct Probe {
    const Kernel *kernel;
    const u8 *params;
    const u32 *grid, *block; // the launch's three sizes each
    u32 block_at[3], thread_at[3];
} Probe;

typedef struct ProbedStore {
    const PtxInstruction *instruction;
    u64 address;
} ProbedStore;

typedef VEC(ProbedStore) ProbedStores;

// Replaces `stores` by the first few that the thread makes whatever it finds in memory.
void probe_stores(const Probe *probe, ProbedStores *stores);

// Sets the flag of each step of the kernel's flow that this thread of a one-dimensional block may
// run, whatever the launch, the block and the contents of memory.
void probe_steps(const Kernel *kernel, u32 thread, bool *may_run);
