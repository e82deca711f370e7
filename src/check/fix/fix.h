// Tries fixes for the races of a launch that has ended, by running it again with each in a sandbox.
//
// The launch is first run again unchanged. A fix counts only against the races that this control
// run shows, so the claim is true even where the memory is no longer quite as the launch found it.
#pragma once
#include "check/init/origin.h"
#include "check/race/summary.h"
#include "code/module/module.h"

typedef VEC(u64) ClusterList; // empty for all of a launch's

// Allocations as they were before a launch.
typedef struct SavedAllocation {
    Allocation *allocation;
    u64 serial;
    u8 *bytes;
} SavedAllocation;

typedef struct SavedMemory {
    VEC(SavedAllocation) allocations;
    bool is_second_chance; // for a race that a control run did not show
} SavedMemory;

typedef struct RacyLaunch {
    Kernel *kernel;
    const LaunchInfo *info;
    u64 blocks; // that ran
    u32 cluster_size;
    bool cooperative;
    double seconds; // that it took, as if on one thread
    const RaceSummaries *races;
    const SavedMemory *memory;
    // Runs these clusters with this kernel, and returns whether they came to their end.
    bool (*run)(void *context, Kernel *kernel, const ClusterList *clusters);
    void *context;
} RacyLaunch;

// These are for one thread at a time. Before each launch: copies a little memory if the kernel is
// new, and more if a race of its own did not show in a control run.
void fix_save_memory(SavedMemory *saved, Kernel *kernel, const u8 *params);
void fix_drop_memory(SavedMemory *saved);

// Amends the findings of those races that have had no trial yet.
void fix_races(const RacyLaunch *launch);
