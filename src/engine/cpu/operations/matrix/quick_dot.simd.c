// The fused sums of dot.simd.c in floats and 32-bit integers. No factor has more than 11 bits, so a
// float holds a product exactly, and scaling it by a power of two is exact too.
#include "engine/cpu/operations/matrix/terms.h"

// With factors within 2^±45, and addends within 2^±90, no step leaves the normal floats.
enum { FACTOR_RANGE = 45, ADDEND_RANGE = 2 * FACTOR_RANGE, BIAS = 127, FRACTION_BITS = 23 };

typedef u32 Bits __attribute__((vector_size(WIDTH * 4)));
typedef float Singles __attribute__((vector_size(WIDTH * 4)));

typedef struct Numbers {
    Singles values;
    Shorts exponents; // by which the hardware aligns them
} Numbers;

// How the bits of a format become a float: its size is shifted into place, and then multiplied.
typedef struct Unpacking {
    u32 sign_shift, size_mask, size_shift, largest;
    float scale;
    i32 least, range;
} Unpacking;

static Unpacking unpacking_of(PtxType type, Summation summation, i32 range) {
    i32 least = least_exponent(type, summation);
    switch (type) {
    case PTX_F16: return (Unpacking){16, 0x7fff, 13, 0x7bff, 0x1p112F, least, range};
    case PTX_E5M2: return (Unpacking){24, 0x7f, 21, 0x7b, 0x1p112F, least, range};
    case PTX_E4M3: return (Unpacking){24, 0x7f, 20, 0x7e, 0x1p120F, least, range};
    case PTX_BF16: return (Unpacking){16, 0x7fff, 16, 0x7f7f, 1, least, range};
    case PTX_TF32: return (Unpacking){0, 0x7fffe000, 0, 0x7f7fffff, 1, least, range};
    default: return (Unpacking){0, 0x7fffffff, 0, 0x7f7fffff, 1, least, range};
    }
}

// Wider vectors than the instruction set has must not be passed by value, so these are macros.
#if defined(__AVX2__)
#define LARGER(a, b) ((Shorts)_mm256_max_epi32((__m256i)(a), (__m256i)(b)))
#else
#define LARGER(a, b) ((b) + (((a) - (b)) & ~(((a) - (b)) >> 31)))
#endif

// Sets the sign bits of `unfit` where a number is not finite, or out of range.
ALWAYS_INLINE void unpack(const Unpacking *how, const u64 *from, Numbers *to, Shorts *unfit) {
    Bits first, second;
    memcpy(&first, from, sizeof first);
    memcpy(&second, from + WIDTH / 2, sizeof second);
    // An absent element has all ones in its high word too, and counts as a zero.
    Bits bits = __builtin_shufflevector(first, second, 0, 2, 4, 6, 8, 10, 12, 14) &
                ~__builtin_shufflevector(first, second, 1, 3, 5, 7, 9, 11, 13, 15);
    Bits size = bits & how->size_mask;
    Bits value = (Bits)((Singles)(size << how->size_shift) * how->scale);
    Shorts zero = (Shorts)(size - 1) >> 31, exponents = (Shorts)(value >> FRACTION_BITS) - BIAS;
    *unfit |= (Shorts)(how->largest - size) | (how->range - exponents) |
              ((exponents + how->range) & ~zero);
    to->values = (Singles)(value | (bits << how->sign_shift & ~(u32)INT32_MAX));
    to->exponents = (LARGER(exponents, (Shorts){0} + how->least) & ~zero) | (NO_EXPONENT & zero);
}

typedef struct LeftFactors {
    float values[MOST_ROWS * MOST_TERMS / 2];
    i32 exponents[MOST_ROWS * MOST_TERMS / 2];
} LeftFactors;

typedef struct Fusing {
    const Product *product;
    Unpacking addends;
    u32 precision;
    LeftFactors left;
    Numbers right[MOST_TERMS];
} Fusing;

// Adds `count` terms, from term `k` and from element `at` of A on, to eight sums.
ALWAYS_INLINE void fuse(const Fusing *f, u32 at, u32 k, u32 count, const u64 *in, u64 *out,
                        Shorts *unfit) {
    const float *values = f->left.values + at;
    const i32 *exponents = f->left.exponents + at;
    const Numbers *right = f->right + k;
    Numbers addends;
    unpack(&f->addends, in, &addends, unfit);
    Shorts top = addends.exponents, other_top = (Shorts){0} - ADDEND_RANGE;
#pragma GCC unroll 8
    for (u32 i = 0; i < count; i += 2) {
        top = LARGER(top, right[i].exponents + exponents[i]);
        other_top = LARGER(other_top, right[i + 1].exponents + exponents[i + 1]);
    }
    top = LARGER(top, other_top);
    Singles scale = (Singles)((BIAS + (i32)f->precision - top) << FRACTION_BITS);
    // Each of the two takes at most eight terms of 27 bits, or more of fewer, and cannot overflow.
    Bits even = (Bits) __builtin_convertvector(addends.values * scale, Shorts), odd = {0};
#pragma GCC unroll 8
    for (u32 i = 0; i < count; i += 2) {
        even += (Bits) __builtin_convertvector(right[i].values * values[i] * scale, Shorts);
        odd += (Bits) __builtin_convertvector(right[i + 1].values * values[i + 1] * scale, Shorts);
    }
    Bits sum = even + odd, negative = (Bits)((Shorts)sum >> 31), size = (sum ^ negative) - negative;
    *unfit |= (Shorts)(((even ^ sum) & (odd ^ sum)) | (size + 128));
    Singles unit = (Singles)((BIAS - (i32)f->precision + top) << FRACTION_BITS);
    if (f->product->d->type == PTX_F16) {
        for (u32 n = 0; n < WIDTH; n++)
            out[n] = rounded(PTX_F16, (double)(i32)sum[n] * unit[n], f->precision);
        return;
    }
    // The conversion rounds to nearest, and a step back makes that towards zero.
    Singles near = __builtin_convertvector((Shorts)size, Singles);
    Bits cut =
        (Bits)near + (Bits)((Shorts)(size - (Bits) __builtin_convertvector(near, Shorts)) >> 31);
    cut &= UINT32_MAX << (FRACTION_BITS - MIN(f->precision, FRACTION_BITS));
    Bits result = (Bits)((Singles)cut * unit) | negative << 31, zeros = {0};
    Bits first = __builtin_shufflevector(result, zeros, 0, 8, 1, 8, 2, 8, 3, 8);
    Bits second = __builtin_shufflevector(result, zeros, 4, 8, 5, 8, 6, 8, 7, 8);
    memcpy(out, &first, sizeof first);
    memcpy(out + WIDTH / 2, &second, sizeof second);
}

static bool is_fused(const Product *p) {
    u32 terms = p->summation == SUM_FUSED_HALVES ? p->depth / 2 : p->depth;
    if (p->a->type == PTX_F64 || !ptx_type_is_float(p->a->type) || p->scale_count) return false;
    // A product of 8-bit floats is below 3.6 times its exponent's power, so twice as many fit.
    if (p->summation == SUM_FUSED && ptx_type_bits(p->a->type) == 8) return terms <= 32;
    return p->summation == SUM_FUSED_FP8 || (p->summation == SUM_FUSED && terms <= 16) ||
           (p->summation == SUM_FUSED_HALVES && terms <= 16 && p->c->type == p->d->type);
}

bool SIMD_NAME(quick_multiply)(const Product *p, const u64 *a, const u64 *b, u32 b_step, u64 *sums,
                               u32 rows) {
    if (!is_fused(p)) return false;
    Fusing f;
    u64 results[MOST_ROWS * MOST_COLUMNS / 2];
    Shorts unfit = {0};
    f.product = p;
    f.addends = unpacking_of(p->c->type, SUM_FUSED, ADDEND_RANGE);
    f.precision = precision_of(p);
    Unpacking of_a = unpacking_of(p->a->type, p->summation, FACTOR_RANGE);
    Unpacking of_b = unpacking_of(p->b->type, p->summation, FACTOR_RANGE);
    u32 depth = p->depth, columns = p->columns;
    for (u32 i = 0; i < rows * depth; i += WIDTH) {
        Numbers numbers;
        unpack(&of_a, a + i, &numbers, &unfit);
        if (p->negated) numbers.values = -numbers.values;
        memcpy(f.left.values + i, &numbers.values, sizeof numbers.values);
        memcpy(f.left.exponents + i, &numbers.exponents, sizeof numbers.exponents);
    }
    u32 terms = p->summation == SUM_FUSED_HALVES ? depth / 2 : depth;
    for (u32 column = 0; column < columns; column += WIDTH) {
        for (u32 k = 0; k < depth; k++) unpack(&of_b, b + k * b_step + column, &f.right[k], &unfit);
        for (u32 k = 0; k < depth; k += terms) {
            for (u32 row = 0; row < rows; row++) {
                u32 at = row * columns + column;
                const u64 *in = k ? results + at : sums + at;
                if (terms == 16)
                    fuse(&f, row * depth + k, k, 16, in, results + at, &unfit);
                else
                    fuse(&f, row * depth + k, k, terms, in, results + at, &unfit);
            }
        }
    }
    for (u32 n = 0; n < WIDTH; n++)
        if (unfit[n] < 0) return false;
    memcpy(sums, results, rows * columns * sizeof(u64));
    return true;
}
