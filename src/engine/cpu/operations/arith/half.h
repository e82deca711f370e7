// f16 and bf16 numbers. Narrowing rounds to nearest even, and turns any NaN into 0x7fff.
#pragma once
#include "engine/cpu/operations/arith/format.h"

float half_to_float(u16 bits);
u16 half_from_double(double value);
float bfloat_to_float(u16 bits);
u16 bfloat_from_double(double value);

// The sum of two f16 numbers, quickly. False unless both are finite, and the sum is too. A float
// has enough bits that rounding twice changes nothing.
static inline bool half_add_finite(u16 a, u16 b, u64 *sum) {
    enum {
        INFINITE = 0x7c00,
        SHIFT = 13,
        REBIAS = (127 - 15) << 23,
        LEAST_NORMAL = REBIAS + (1 << 23)
    };
    if ((a & INFINITE) == INFINITE || (b & INFINITE) == INFINITE) return false;
    float exact = float_of((u32)(i16)a << SHIFT & 0x8fffffff) * 0x1p112F +
                  float_of((u32)(i16)b << SHIFT & 0x8fffffff) * 0x1p112F;
    u32 size = float_bits(exact) & INT32_MAX;
    size = size < LEAST_NORMAL
               ? float_bits(float_of(size) + 0.5F) - float_bits(0.5F)
               : (size - REBIAS + low_bits(SHIFT - 1) + (size >> SHIFT & 1)) >> SHIFT;
    *sum = (float_bits(exact) >> 16 & 0x8000) | size;
    return size < INFINITE;
}
