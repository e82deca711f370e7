// Lets check/fix run a launch again.
#pragma once
#include "engine/cpu/state.h"

// For a launch that has ended, with races or after one. The caller holds the engine's lock, so no
// other launch is half way through a step when the process is copied.
void retry_with_fixes(const Run *run, pthread_mutex_t *engine_lock);
