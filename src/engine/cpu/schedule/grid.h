// Spreads a launch's clusters over the workers, and notices when none of them can go on.
#pragma once
#include "engine/cpu/state.h"

void grid_begin(Run *run);
// Runs until the launch has ended, was given up, or has stalled.
Progress grid_advance(Run *run);
// Gives up, and reports, what has not ended.
void grid_end(Run *run, const Standstill *why);

// How many of the run's workers have taken part.
static inline u32 grid_worker_count(const Run *run) {
    return run->detector.parallel ? settings()->threads : 1;
}
double grid_thread_seconds(const Run *run); // since it began, summed over its host threads
// Gives the index of the next cluster that has not started, which no other worker will then start.
bool grid_take_cluster(Run *run, Worker *worker, u64 *cluster);
