// Checks that the warps of each round of a numbered barrier are the same under every schedule.
#pragma once
#include "engine/cpu/state.h"

// Before the arrival is counted. It is needed only if the warp gives a number of threads, or the
// barrier is watched.
void barrier_rounds_arrive(Warp *warp);
void barrier_rounds_end(Block *block);
