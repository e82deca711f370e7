// Inputs for the matrix products in half precision. They are small integers, so that every sum is
// exact and the results can be compared for equality.
#pragma once
#include "bench.h"
#include <cuda_fp16.h>

inline std::vector<float> small_integers(size_t n) {
    std::vector<float> values(n);
    for (float &value : values) value = (int)(next_random() % 9) - 4;
    return values;
}

inline half *as_halves(const std::vector<float> &values) {
    return to_device(std::vector<half>(values.begin(), values.end()));
}
