// Launches whose twins are running, and whose verdict has not been read yet.
#pragma once
#include "cuda/intercept/intercept.h"

// Runs a valid launch as its twin, and takes over the work. False if the CPU has to check it. Under
// the API lock.
bool batch_take(const RealKernel *kernel, u64 function, u64 stream, const Work *work);

// Leaves the GPU and the model as if each launch had been checked when it was made. This comes
// before any call that could see or disturb their results. Thread-safe.
void batch_settle(void);
