// The discrete Fourier transform, as products with small matrices, which OpenBLAS computes.
#pragma once
#include "cuda/libraries/dense/task.h"

#include <complex.h>

// One axis of an array: element i of a sequence is at (outer * length + i) * inner + an offset
// below `inner`.
typedef struct FourierAxis {
    i64 outer, length, inner;
} FourierAxis;

// Transforms every sequence in place, and does not normalise. `sign` is that of the exponent.
void fourier_transform(double complex *data, FourierAxis axis, int sign);
