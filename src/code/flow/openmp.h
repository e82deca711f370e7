// GCC runs one thread of OpenMP on a whole warp. Outside a simd loop, all 32 lanes repeat its every
// step, and only the first performs its atomic operations. Inside one, each lane has iterations of
// its own.
#pragma once
#include "code/module/module.h"

bool kernel_is_openmp(const Kernel *kernel);

// Whether the instruction is written inside a simd loop; not if it is only called from one.
// Thread-safe.
bool openmp_is_in_simd(const Kernel *kernel, const PtxInstruction *instruction);

// GCC writes an atomic load or store as a plain one, with a fence after the load or before the
// store.
bool openmp_is_atomic(const Kernel *kernel, const PtxBody *body, u32 index);
