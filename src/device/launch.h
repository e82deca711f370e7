// Whether a launch is valid, and its way to the engine.
#pragma once
#include "device/stream.h"

// What a kernel needs, and what it may be given, on the current device.
typedef struct KernelLimits {
    u32 registers;   // of a thread
    bool exact;      // the count is that of the code which the GPU would run
    u32 max_threads; // of a block
    u32 static_shared, max_dynamic_shared;
    u32 cluster[3]; // as the kernel requires; else zero
} KernelLimits;

Status launch_limits(Function *function, KernelLimits *limits);
Occupancy launch_occupancy(const KernelLimits *limits, u32 threads, u64 dynamic_shared);

// Checks a launch and makes its work, which the caller frees. `function` is as for function_find.
// The arguments are an array of pointers or, in `extra`, the driver's list with one packed buffer.
Status launch_prepare(const void *function, const LaunchShape *shape, void **arguments,
                      void **extra, Work *work);
Status launch_submit_prepared(Work *work, Stream *stream);
// Both of those.
Status launch_submit(const void *function, const LaunchShape *shape, void **arguments, void **extra,
                     Stream *stream);

// Closes its entry in the ledger, after the reason has been reported.
void launch_refuse(Work *work);

// What an engine needs to run it, apart from any stream. It points into `work` and into itself.
void launch_describe(Launch *launch, const Work *work, Kernel *kernel);

// A launch on its way, with the work that it launches. A kernel's failure shows in later calls.
typedef struct RunningLaunch RunningLaunch;

// NULL if it was refused. `overlaps` is the launch that it may start beside, or has the tick 0.
RunningLaunch *launch_start(Work *work, Queue *ticket, Moment overlaps);
// Once it has ended, it has been freed and its entry in the ledger is closed.
Progress launch_advance(RunningLaunch *running);
// The program goes on beside it. `work` is a copy that lasts as long as it does.
void launch_park(RunningLaunch *running, Work *work);
void launch_give_up(RunningLaunch *running, Standstill why); // it ends when it is next advanced

// For a replay: only these clusters of the next launch run. They are in rising order, and must last
// as long as it does.
void launch_choose_clusters(const u64 *clusters, u64 count);
