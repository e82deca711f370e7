// What the options of earlier calls mean for a launch that is about to run.
#pragma once
#include "device/work.h"

void launch_watch_read_only(void); // the program has registered memory as read-only

// Call it before the launch is entered in the queue.
void launch_heed_options(Launch *launch);

// Whether a thread can reach an access to global memory without passing griddepcontrol.wait.
bool kernel_may_touch_early(const Kernel *kernel);
