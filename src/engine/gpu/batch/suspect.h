// What becomes of a launch that its instrumented kernel has found suspect, once its stores have
// been undone. Under the API lock.
//
// The CPU runs a small launch whole. Of a large one it first runs only the suspect blocks and their
// rivals. A check that has led to a finding is muted for the kernel, so the GPU can then finish the
// launch, and does not send it the next ones.
#pragma once
#include "engine/gpu/batch/compiled.h"
#include "engine/gpu/batch/cpu_recheck.h"

// True if the instrumented kernel is to run it again; else it is done with. `first_stamp` is that
// of its table.
bool suspect_judge(GpuLaunch *launch, CompiledKernel *loaded, const BatchVerdict *verdict,
                   u32 first_stamp);

// For the table of the kernel's next launch.
CheckSet suspect_quiet_checks(const CompiledKernel *loaded);
// Whether the original must run after the instrumented kernel has passed, to print what it has to.
bool suspect_must_print(const CompiledKernel *loaded);

// If the launch is large, leaves a note that the CPU checks it, because it does that.
void note_slow_check(const Work *work, const char *why, const Place *place);
