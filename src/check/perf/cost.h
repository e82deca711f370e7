// What --perf counts for each source line: shared wavefronts, global sectors and divergence.
#pragma once
#include "check/observer.h"

const Observer *cost_observer(void);

// `state` is like an observer's, and ends in the observer's end_launch.
void cost_branch(void **state, const LaunchInfo *launch, const Place *place, u32 active, u32 taken);

// The rates are those of the whole device: of cycles, on all multiprocessors, and of its memory.
void cost_send_notes(double cycles_per_second, double bytes_per_second);
