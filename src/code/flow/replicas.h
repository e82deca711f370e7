// Triton spreads each tensor over all the threads of a block. If the tensor is smaller than the
// block, as a scalar is, several threads hold each element. All of them load it, and a test of the
// thread's index lets only one of them store it. So what the others load may go nowhere.
#pragma once
#include "code/module/module.h"

bool kernel_is_tritons(const Kernel *kernel);

// Whether nothing that this warp of a block does depends on the load. Thread-safe.
bool load_goes_nowhere(const Kernel *kernel, const PtxInstruction *load, u32 warp);
