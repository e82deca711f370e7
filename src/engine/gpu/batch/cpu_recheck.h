// Gives a valid launch to the model, which checks it on the CPU. Under the API lock.
#pragma once
#include "engine/gpu/batch/nvidia.h"

// A launch that the program has asked for, and that the model has found valid.
typedef struct GpuLaunch {
    Work work;
    const GpuFunction *function; // the program's handles
    GpuStream *stream;
    Stream *modelled; // the model's stream for it
} GpuLaunch;

// Makes the launch on the GPU.
typedef Status GpuIssuer(const void *context);

const Engine *gpu_engine(void);

// Checks it and then, unless it would fault or hang there, lets `issue` give it to the GPU. If the
// model refuses the stream, it sets `refused` and does neither.
Status cpu_recheck(GpuLaunch *launch, GpuIssuer *issue, const void *context, bool *refused);
// The same for a launch whose call has long returned.
void cpu_recheck_deferred(GpuLaunch *launch, const Kernel *kernel);
// Only records a launch whose instrumented kernel found nothing. `number` is its place in its
// batch.
void cpu_recheck_skip(GpuLaunch *launch, bool fences, u32 number);

void report_unchecked(const char *kernel, StackId stack, const char *why, const char *help);
