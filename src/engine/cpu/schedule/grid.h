// Spreads a launch's clusters over the workers, and notices when none of them can go on.
#pragma once
#include "engine/cpu/state.h"

// Returns when the launch has ended or was given up. There is a worker for each host thread.
void grid_run(Run *run, Worker *workers);
