// What the options of earlier calls mean for a launch that is about to run.
#pragma once
#include "device/work.h"

enum { REGISTERED_READ_ONLY = 8 }; // in Allocation.api_flags, as cudaHostRegisterReadOnly

void launch_watch_read_only(void); // the program has registered such memory

// Call it before the launch is entered in the queue. Where a result may depend on an option that
// the engines do not model, it makes the check incomplete.
void launch_heed_options(Launch *launch);

// Whether a thread can reach an access to global memory without passing griddepcontrol.wait.
bool kernel_may_touch_early(const Kernel *kernel);
