// What a piece of device code was built for, and which GPUs can run it. The rules are those of the
// PTX ISA's ".target" and of the CUDA Programming Guide's "Binary Compatibility".
#pragma once
#include "base/vec.h"

typedef struct BuildTarget {
    u32 arch;    // sm_90a is 90
    char suffix; // 'a' for that architecture alone, 'f' for its family, or 0
    bool is_ptx; // rather than machine code
} BuildTarget;

typedef VEC(BuildTarget) BuildTargets;

bool target_runs_on(BuildTarget target, u32 arch);
// Of the targets that it can run, a GPU takes the highest: the newest, then the most specific.
u32 target_rank(BuildTarget target);
BuildTarget target_of_ptx(const char *text, size_t size); // its arch is 0 if it names none

// What one GPU can make of code that was built for several targets.
typedef struct TargetFit {
    bool runs;     // some of it
    bool has_ptx;  // for any GPU
    bool ptx_runs; // and the GPU would not prefer machine code from later source
} TargetFit;

TargetFit targets_fit(const BuildTargets *targets, u32 arch);
char *targets_text(const BuildTargets *targets); // "sm_90a, compute_120"; the caller frees it
