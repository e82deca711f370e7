// The approximate functions, as Taylor polynomials on a reduced range. They stay within the errors
// that PTX allows the hardware. No multiply is fused, so every instruction set gives the same bits.
#include "engine/cpu/operations/arith/exp2.h"
#include "engine/cpu/operations/arith/vector.h"

#include <math.h>

// The coefficients start with the highest power.
#define POLYNOMIAL(x, ...)                                                                         \
    polynomial(x, (const float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float))

ALWAYS_INLINE Floats polynomial(Floats x, const float *coefficients, u32 count) {
    Floats sum = x * coefficients[0] + coefficients[1];
#pragma GCC unroll 8
    for (u32 i = 2; i < count; i++) sum = sum * x + coefficients[i];
    return sum;
}

ALWAYS_INLINE Floats constant(float value) { return (Floats){0} + value; }
ALWAYS_INLINE Floats either(Ints truth, Floats yes, Floats no) {
    return (Floats)pick(truth, (Words)yes, (Words)no);
}
ALWAYS_INLINE Floats magnitude(Floats x) { return (Floats)size_of((Words)x); }
ALWAYS_INLINE Floats times_sign(Floats x, Floats sign) {
    return (Floats)((Words)x ^ ((Words)sign & SIGN_BIT));
}
ALWAYS_INLINE Floats power_of_two(Ints exponent) { return (Floats)((exponent + 127) << 23); }

ALWAYS_INLINE Floats exp2_of(Floats x) {
    // Results that vanish are replaced outright: underflow is slow on many processors.
    Ints vanishes = x < -151, overflows = x >= 128;
    x = either(vanishes | overflows, constant(0), x);
    Floats shifted = x + ROUNDER, fraction = x - (shifted - ROUNDER);
    Ints exponent = (Ints)((Words)shifted - (Words)constant(ROUNDER)) & ~is_nan((Words)x);
    Floats near_one = POLYNOMIAL(fraction, EXP2_COEFFICIENTS);
    Floats result =
        near_one * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
    return either(vanishes | overflows, (Floats)(overflows & F32_INFINITY), result);
}

// With m in [sqrt(1/2), sqrt(2)), ln(m) = 2 atanh((m - 1) / (m + 1)).
ALWAYS_INLINE Floats log2_of(Floats x) {
    const u32 root_half = 0x3f3504f3;
    Ints subnormal = (Ints)x < 1 << 23;
    Words bits = pick(subnormal, (Words) __builtin_convertvector((Ints)x, Floats), (Words)x);
    Ints exponent = (Ints)(bits - root_half) >> 23;
    Floats m = (Floats)(bits - ((Words)exponent << 23)), t = (m - 1) / (m + 1);
    const float k = (float)(2 / LN2);
    Floats result = t * POLYNOMIAL(t * t, k / 9, k / 7, k / 5, k / 3, k) +
                    __builtin_convertvector(exponent - (subnormal & 149), Floats);
    result = either((Words)x >= F32_INFINITY, (Floats)((Words)x | sign_of((Words)x)), result);
    return either(x == 0, constant(-INFINITY), result);
}

// Like the hardware, this loses the angle of a very large argument.
ALWAYS_INLINE Floats sine_or_cosine(Floats x, bool cosine) {
    Floats size = magnitude(x);
    size = either(size < 0x1p23F, size, size * 0);
    Floats shifted = size * (float)M_1_PI + ROUNDER, half_turns = shifted - ROUNDER;
    Floats r = size - half_turns * 3.140625F - half_turns * 9.67502593994140625e-4F -
               half_turns * 1.509957990978376e-7F;
    r = either(magnitude(r) > 1.6F, times_sign(constant(1.6F), r), r);
    Floats flip = (Floats)((Words)shifted << 31), result;
    if (cosine) {
        result = POLYNOMIAL(r * r, 1.0F / 479001600, -1.0F / 3628800, 1.0F / 40320, -1.0F / 720,
                            1.0F / 24, -0.5F, 1);
    } else {
        result = r * POLYNOMIAL(r * r, -1.0F / 39916800, 1.0F / 362880, -1.0F / 5040, 1.0F / 120,
                                -1.0F / 6, 1);
        result = times_sign(either(magnitude(result) > 1, times_sign(constant(1), r), result), x);
    }
    return times_sign(result, flip);
}

ALWAYS_INLINE Floats tanh_of(Floats x) {
    Floats size = magnitude(x);
    Floats small = size * POLYNOMIAL(size * size, -17.0F / 315, 2.0F / 15, -1.0F / 3, 1);
    Floats large = 1 - 2 / (exp2_of(size * (float)(2 / LN2)) + 1);
    return times_sign(either(size < 0.25F, small, large), x);
}

#define OPERATIONS(X)                                                                              \
    X(EX2, WORD, finish_watched(step, exp2_of(F32(0)), step->mode &MODE_FTZ))                      \
    X(LG2, WORD, finish_watched(step, log2_of(F32(0)), 0))                                         \
    X(SIN, WORD, finish_watched(step, sine_or_cosine(F32(0), false), MODE_FTZ))                    \
    X(COS, WORD, finish_watched(step, sine_or_cosine(F32(0), true), 0))                            \
    X(TANH, WORD, finish_f32(tanh_of(F32(0)), 0))

OPERATIONS(DEFINE_HANDLER)

void SIMD_NAME(function_handlers)(Handler *table) { OPERATIONS(ENTER_HANDLER) }
