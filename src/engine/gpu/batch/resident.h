// A resident launch is one that the CPU engine runs in the GPU's place, so that its results are the
// program's. It may wait for the host or for another stream, and is then parked in the model's
// agenda, where a thread takes it further while the program goes on.
//
// While there is one, every launch with PTX is resident, so that all see the same memory. The GPU
// still does the copies and the closed kernels. A gate keeps each of those back until the model
// says that its turn has come, and the CPU's memory is exchanged with the GPU's around it.
//
// Under the API lock.
#pragma once
#include "engine/gpu/batch/nvidia.h"

bool residents_exist(void); // needs no lock
void residents_begin(void); // unless there are some
// If all have ended, gives the GPU their results, and none exist any more.
void residents_settle(void);

// These bracket work that the GPU is given in a stream, while residents exist.
void residents_before_work(GpuStream *stream, Stream *modelled);
void residents_after_work(GpuStream *stream, Stream *modelled);
