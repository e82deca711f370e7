// The limits on a launch, and the reports of launches that break them.
#pragma once
#include "device/launch.h"

// Also gives the shape the cluster that the kernel requires. `place` is NULL on the host.
Status launch_check(Function *function, const Kernel *kernel, LaunchShape *shape,
                    const Place *place);

LaunchInfo launch_info(const Function *function, const LaunchShape *shape, StackId stack);
KernelLimits launch_limits_on(const Function *function, const Kernel *kernel, int device);
// As many as could be, where the kernel's registers are only estimated.
u32 launch_resident_blocks(const KernelLimits *limits, const LaunchShape *shape);

// For --perf, if the launch leaves much of each multiprocessor idle.
void launch_note_occupancy(const LaunchInfo *info, const KernelLimits *limits);
