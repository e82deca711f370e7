// What the options of earlier calls mean for a launch that is about to run.
#pragma once
#include "device/work.h"

enum { REGISTERED_READ_ONLY = 8 }; // in Allocation.api_flags, as cudaHostRegisterReadOnly

void launch_watch_read_only(void); // the program has registered such memory

// Whether the kernel can let a dependent launch start before it has ended. False for NULL.
bool launch_lets_next_start(Function *function);

// Call it before the launch is entered in the queue. Where a result may depend on an option that
// the engines do not model, it makes the check incomplete.
void launch_heed_options(Launch *launch, const Work *work, Queue *queue);
