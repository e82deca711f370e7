// Launches whose instrumented kernels are running, and whose verdict has not been read yet.
#pragma once
#include "engine/gpu/batch/cpu_recheck.h"

// Runs the launch as its instrumented kernel, and takes over its work. False if the CPU has to
// check it. Under the API lock.
bool batch_take(const GpuKernel *kernel, const GpuLaunch *launch);

// Leaves the GPU and the model as if each launch had been checked when it was made. This comes
// before any call that could see or disturb their results. Thread-safe.
void batch_settle(void);
// The same around a call that only waits for work, or asks about it. What the CPU has yet to judge
// of a sampled launch may run on after it, in a thread of its own, and the next call waits for
// that.
void batch_settle_before_wait(void);
void batch_resume_after_wait(void);
