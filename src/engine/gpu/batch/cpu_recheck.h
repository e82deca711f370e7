// Gives a valid launch to the model, which checks it on the CPU. Under the API lock.
#pragma once
#include "cuda/intercept/intercept.h"

// Then makes the program's call, unless the model has refused the stream.
Status replay(const Relay *relay, Work *work, u64 stream, Stream *modelled, bool *refused);
// The same for a call that has long returned.
void replay_deferred(Work *work, u64 function, const Kernel *kernel, u64 stream, Stream *modelled);
// Only records a launch that its twin has passed.
void replay_skip(Work *work, Stream *modelled, bool fences, u32 number);

void report_unchecked(const char *kernel, StackId stack, const char *why, const char *help);
