// Where the tensor cores find a matrix in shared memory. PTX ISA, "Shared Memory Matrix Layout".
#pragma once
#include "engine/cpu/operations/matrix/dense.h"

typedef struct Descriptor {
    u32 start, leading, stride, base;
    u32 width, atom; // of the swizzle
    bool transposed;
} Descriptor;

// From the fields that wgmma and tcgen05 share.
Descriptor descriptor_of(const Run *run, u32 low, u32 high, bool transposed);

// Lists the units that hold `outer` rows or columns from `first` on, for dense_load to put at the
// start of `dense`. Returns how many.
u32 descriptor_units(const Descriptor *descriptor, const Dense *dense, u32 first, u32 outer,
                     u32 depth, u32 bits, ElementRun *units);
