// The report of a thread that needs more stack than cudaLimitStackSize gives it.
#pragma once
#include "check/init/origin.h"

// PTX does not say how large a GPU's frames are. `least` counts the local variables and, in a
// recursion, the return addresses. `likely` adds the values that are kept across calls.
typedef struct StackUse {
    u32 least, likely;
} StackUse;

// The call of a launch that went deepest.
typedef struct DeepCall {
    const LaunchInfo *launch;
    const Place *place;   // with its callers
    const char *function; // mangled
    u64 block;
    u32 thread, depth;
    StackUse use;
    u64 limit;
    bool endless; // the launch was given up, so it might have gone deeper
} DeepCall;

void report_stack_overflow(const DeepCall *call);
