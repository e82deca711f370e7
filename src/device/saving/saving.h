// --reproducer, in the checked process. Each launch keeps what its memory held before it ran, and
// one that has a new error or warning is written to the launcher's folder as a draft. The launcher
// chooses among the drafts, since only it knows what the user suppresses. Thread-safe.
#pragma once
#include "device/engine.h"
#include "device/work.h"

typedef struct SavingLaunch SavingLaunch;

// Before the engine gets the launch, and after it has finished. NULL once enough have been written.
SavingLaunch *saving_begin(const Work *work, const Launch *launch);
void saving_end(SavingLaunch *saving);

// The CPU engine brackets each of its steps with these. `draws` is how far the seed has been used.
// The draft is written at the last pause, since the process may be ended right after it.
void saving_resume(SavingLaunch *saving, u64 draws);
void saving_pause(SavingLaunch *saving, bool is_last);

// After launch_check has refused it.
void saving_refused(const Work *work, const Kernel *kernel);

// A NaN or an unwritten result is reported only when it gets to the host, so a few launches that
// have ended are kept. This writes those that newer findings blame. `copy` has just run, or is
// NULL.
void saving_look_back(const Transfer *copy);
