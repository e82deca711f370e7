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

// Both close its entry in the ledger. A kernel's failure shows in later calls.
void launch_run(Work *work, Queue *queue);
void launch_refuse(Work *work); // after the reason has been reported
