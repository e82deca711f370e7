// Gives a valid launch to the model, which checks it on the CPU. Under the API lock.
#pragma once
#include "engine/gpu/batch/nvidia.h"
#include "engine/gpu/instrument/instrument.h"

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
// batch. If it `had_finding`, the CPU has judged some of its blocks before.
void cpu_recheck_skip(GpuLaunch *launch, const InstrumentedKernel *instrumented, u32 number,
                      bool had_finding);
// Only records one of which some blocks have ended in this way, after a finding. The GPU runs it
// unless it is `harmful`.
void cpu_recheck_abandon(GpuLaunch *launch, const Kernel *kernel, LaunchResult result,
                         bool harmful);

// Runs and checks some clusters of a launch, given in rising order, and changes nothing on the GPU.
// `saved` is as for fetch_begin. If `may_wait_for_others`, clusters that get stuck are no deadlock.
LaunchResult cpu_recheck_clusters(const Launch *whole, const u64 *clusters, u64 count,
                                  const Map *saved, bool may_wait_for_others);

bool original_may_run(const Kernel *kernel); // else the CPU takes its place
Status gpu_launch_original(const GpuLaunch *launch, const Kernel *kernel);

// The kinds of finding that would fault or hang on the GPU.
enum {
    HARMFUL_ACCESSES = 1 << FINDING_OUT_OF_BOUNDS | 1 << FINDING_MISALIGNED |
                       1 << FINDING_USE_AFTER_FREE | 1 << FINDING_HOST_POINTER,
    HARMFUL = HARMFUL_ACCESSES | 1 << FINDING_BARRIER_DIVERGENCE | 1 << FINDING_WARP_SYNC |
              1 << FINDING_DEADLOCK | 1 << FINDING_STACK_OVERFLOW,
};

void report_unchecked(const char *kernel, StackId stack, const char *why, const char *help);
