// The CPU judges a few whole clusters of a launch whose order the GPU cannot follow. Under the API
// lock.
//
// It does so after the GPU has passed the launch, from the bytes that were saved for undoing it. So
// the program's wait for the launch can end first, and the sample then runs beside the host's own
// work.
#pragma once
#include "engine/gpu/batch/compiled.h"
#include "engine/gpu/batch/cpu_recheck.h"

// Some clusters of a launch. It must not be moved.
typedef struct ClusterChoice {
    Launch launch;
    bool may_wait_for_others;
    VEC(u64) clusters;
} ClusterChoice;

bool may_judge_parts(void); // a reproducer is made only of a launch that runs whole

void choice_begin(ClusterChoice *choice, const Work *work, const CompiledKernel *loaded);
void choice_add_block(ClusterChoice *choice, u64 block); // with its cluster, if the grid has it
LaunchResult choice_judge(ClusterChoice *choice, const Map *saved); // and frees it

typedef enum SampleNeed {
    SAMPLE_NONE,
    SAMPLE_SOME,
    SAMPLE_WHOLE, // the launch is no larger than a sample
} SampleNeed;

// A kernel is sampled for each new shape and set of arguments but pointers, and its small launches
// always, up to MOST_SAMPLES times.
SampleNeed sample_need(const CompiledKernel *loaded, const Work *work);
void sample_count(CompiledKernel *loaded, const Work *work);
// For any launch of such a kernel that the GPU has passed: leaves a note of what that left out.
// A kept sample does so itself.
void sample_note(const CompiledKernel *loaded, const Work *work);

// The launch was alone in the batch that is ending. Its sample must be finished before anything
// else touches the GPU's memory.
void sample_keep(const GpuLaunch *launch, const CompiledKernel *loaded, GpuContext *context);
bool sample_is_pending(void);
void sample_finish(void);
