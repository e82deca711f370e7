// --blocks: which clusters of a launch run, and what becomes of all that depends on the others.
//
// Whatever the launch may write becomes a partial allocation. Values read from one travel as
// undefined values do, with ORIGIN_LEFT_OUT, and a cluster that would steer by one ends there.
#pragma once
#include "engine/cpu/state.h"

// Sets `sample` and `cluster_count`, and reports a launch that leaves some clusters out.
void sample_begin(Run *run);
// Whenever the launch has been advanced.
void sample_mark_results(Run *run);
void sample_end(Run *run);

// The warp cannot go on, for want of a value.
void sample_lose_cluster(Warp *warp);
