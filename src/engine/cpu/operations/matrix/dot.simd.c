// The tensor cores' sums, as measured on an H100. Those of Blackwell's kinds follow the model of
// microsoft/MMA-Sim. Loops over eight columns become vector code.
#include "engine/cpu/operations/matrix/terms.h"

#include "engine/cpu/operations/arith/rounding.h"

#include <math.h>

enum { LEAST_EXPONENT = -133 };

typedef double Row __attribute__((vector_size(WIDTH * 8)));

// A number, and the exponent by which the hardware aligns it: a subnormal's is not lowered.
typedef struct DotFactor {
    double value;
    i32 exponent;
} DotFactor;

typedef struct DotFactors {
    Row values;
    Shorts exponents;
} DotFactors;

static inline DotFactor factor_of(PtxType type, u64 bits, i32 least) {
    double value = type == PTX_F32    ? float_of((u32)bits)
                   : type == PTX_TF32 ? float_of((u32)bits & ~0x1fffU)
                   : type == PTX_BF16 ? float_of((u32)bits << 16)
                                      : format_value(type, bits);
    i32 exponent = (i32)(double_bits(value) >> 52 & 0x7ff) - 1023;
    return (DotFactor){value, value == 0 ? NO_EXPONENT : MAX(exponent, least)};
}

// In a sum of blocks, the scales alone decide how a term is aligned.
static inline DotFactor scaled(const Product *p, DotFactor factor, DotFactor scale) {
    factor.value *= scale.value;
    if (p->summation == SUM_OF_BLOCKS)
        factor.exponent = scale.exponent;
    else if (factor.exponent > NO_EXPONENT)
        factor.exponent += scale.exponent;
    return factor;
}

static void read_scales(const Product *p, u32 side, u32 outer, DotFactor *scales) {
    for (u32 i = 0; i < p->scale_count; i++)
        scales[i] = factor_of(p->scale_type, p->scales[side][outer * MOST_SCALES + i],
                              p->scale_type == PTX_UE4M3 ? -6 : -127);
}

static void sum_blocks(const Product *p, const DotFactor *a, const DotFactors *b, u64 *sums) {
    enum { BLOCKS = 4, PRECISION = 35 };
    Row terms[BLOCKS + 1] = {0}, scale = {0}, cut = {0}, plain = {0};
    Shorts top;
    for (u32 n = 0; n < WIDTH; n++) {
        DotFactor c = factor_of(PTX_F32, sums[n], least_exponent(PTX_F32, SUM_FUSED));
        terms[BLOCKS][n] = c.value;
        top[n] = MAX(c.exponent, LEAST_EXPONENT);
    }
    for (u32 i = 0, k = 0; i < BLOCKS; i++) {
        i32 of_a = NO_EXPONENT;
        for (; k < (i + 1) * p->depth / BLOCKS; k++) {
            terms[i] += b[k].values * a[k].value;
            of_a = MAX(of_a, a[k].exponent);
        }
        Shorts exponents = b[k - 1].exponents + of_a, higher = exponents > top;
        top = (exponents & higher) | (top & ~higher);
    }
    for (u32 n = 0; n < WIDTH; n++)
        scale[n] = double_of((u64)(1023 + PRECISION - MIN(top[n], 512)) << 52);
    for (u32 i = 0; i <= BLOCKS; i++) {
        Row whole = terms[i] * scale;
        plain += terms[i];
        for (u32 n = 0; n < WIDTH; n++) cut[n] += trunc(whole[n]);
    }
    cut /= scale;
    for (u32 n = 0; n < WIDTH; n++)
        sums[n] = rounded(PTX_F32, isfinite(plain[n]) ? cut[n] : plain[n], PRECISION);
}

// Terms whose index has `phase` in the bits of `mask`, and the sums so far, in one fused step.
static inline void fuse(const Product *p, const DotFactor *a, const DotFactors *b, u32 mask,
                        u32 phase, PtxType from, u64 *sums) {
    u32 precision = precision_of(p);
    Row plain, scale, cut;
    Shorts top;
    for (u32 n = 0; n < WIDTH; n++) {
        DotFactor c = factor_of(from, sums[n], least_exponent(from, SUM_FUSED));
        plain[n] = c.value;
        top[n] = MAX(c.exponent, LEAST_EXPONENT);
    }
    for (u32 k = 0; k < p->depth; k++) {
        if ((k & mask) != phase) continue;
        Shorts exponents = b[k].exponents + a[k].exponent, higher = exponents > top;
        top = (exponents & higher) | (top & ~higher);
    }
    for (u32 n = 0; n < WIDTH; n++)
        scale[n] = double_of((u64)(1023 + (i32)precision - MIN(top[n], 512)) << 52);
    cut = __builtin_convertvector(__builtin_convertvector(plain * scale, Shorts), Row);
    for (u32 k = 0; k < p->depth; k++) {
        if ((k & mask) != phase || a[k].exponent < NO_EXPONENT) continue;
        Row terms = b[k].values * a[k].value;
        plain += terms;
        cut += __builtin_convertvector(__builtin_convertvector(terms * scale, Shorts), Row);
    }
    cut /= scale;
    for (u32 n = 0; n < WIDTH; n++)
        sums[n] = rounded(p->d->type, isfinite(plain[n]) ? cut[n] : plain[n], precision);
}

static u64 add_last(const Product *p, double sum, u64 c) {
    double total = p->d->type == PTX_F16 && p->summation == SUM_THROUGH_F16
                       ? sum + format_value(p->c->type, c)
                       : (float)sum + (float)format_value(p->c->type, c);
    return isnan(total) ? format_nan(p->d->type) : format_round(p->d->type, total, ROUND_NEAREST);
}

static void sum_row(const Product *p, const DotFactor *a, const DotFactors *b, u64 *sums) {
    u64 partial[WIDTH] = {0};
    switch (p->summation) {
    case SUM_FUSED_HALVES:
        fuse(p, a, b, p->depth / 2, 0, p->c->type, sums);
        fuse(p, a, b, p->depth / 2, p->depth / 2, p->d->type, sums);
        break;
    case SUM_THROUGH_F16:
        fuse(p, a, b, 2, 0, p->d->type, partial);
        fuse(p, a, b, 2, 2, p->d->type, partial);
        for (u32 n = 0; n < WIDTH; n++)
            sums[n] = add_last(p, format_value(p->d->type, partial[n]), sums[n]);
        break;
    case SUM_IN_ORDER:
        for (u32 n = 0; n < WIDTH; n++) {
            float sum = 0;
            for (u32 k = 0; k < p->depth; k++) sum += (float)(a[k].value * b[k].values[n]);
            sums[n] = add_last(p, sum, sums[n]);
        }
        break;
    case SUM_OF_BLOCKS: sum_blocks(p, a, b, sums); break;
    default: fuse(p, a, b, 0, 0, p->c->type, sums);
    }
}

static void multiply_floats(const Product *p, const u64 *a, const u64 *b, u32 b_step, u64 *sums,
                            u32 rows) {
    DotFactor left[MOST_ROWS * MOST_TERMS / 2];
    DotFactors right[MOST_TERMS];
    i32 least_a = least_exponent(p->a->type, p->summation),
        least_b = least_exponent(p->b->type, p->summation);
    DotFactor scales[WIDTH][MOST_SCALES] = {0};
    u32 block = p->depth / MAX(p->scale_count, 1);
    for (u32 i = 0; i < rows * p->depth; i++) {
        if (p->scale_count && i % p->depth == 0) read_scales(p, 0, i / p->depth, scales[0]);
        if (a[i] == ABSENT_ELEMENT) {
            left[i] = (DotFactor){0, 2 * NO_EXPONENT};
            continue;
        }
        left[i] = factor_of(p->a->type, a[i], least_a);
        if (p->scale_count) left[i] = scaled(p, left[i], scales[0][i % p->depth / block]);
        if (p->negated) left[i].value = -left[i].value;
    }
    for (u32 column = 0; column < p->columns; column += WIDTH) {
        for (u32 n = 0; n < WIDTH; n++) read_scales(p, 1, column + n, scales[n]);
        for (u32 k = 0; k < p->depth; k++) {
            for (u32 n = 0; n < WIDTH; n++) {
                DotFactor factor = factor_of(p->b->type, b[k * b_step + column + n], least_b);
                if (p->scale_count) factor = scaled(p, factor, scales[n][k / block]);
                right[k].values[n] = factor.value;
                right[k].exponents[n] = factor.exponent;
            }
        }
        for (u32 row = 0; row < rows; row++)
            sum_row(p, left + row * p->depth, right, sums + row * p->columns + column);
    }
}

static void multiply_doubles(const Product *p, const u64 *a, const u64 *b, u32 b_step, u64 *sums,
                             u32 rows) {
    if (p->rounding) rounding_set(p->rounding);
    u32 depth = p->depth, columns = p->columns;
    for (u32 row = 0; row < rows; row++) {
        for (u32 column = 0; column < columns; column += WIDTH) {
            double total[WIDTH], right[WIDTH];
            memcpy(total, sums + row * columns + column, sizeof total);
            for (u32 k = 0; k < depth; k++) {
                memcpy(right, b + k * b_step + column, sizeof right);
                for (u32 n = 0; n < WIDTH; n++)
                    total[n] = fma(double_of(a[row * depth + k]), right[n], total[n]);
            }
            memcpy(sums + row * columns + column, total, sizeof total);
        }
    }
    if (p->rounding) rounding_set(ROUND_NEAREST);
}

static i32 sign_bit(PtxType type) {
    return ptx_type_is_signed(type) ? 1 << (ptx_type_bits(type) - 1) : 0;
}

// The elements have at most 8 bits, so their products' sum fits a word until C is added.
static void multiply_integers(const Product *p, const u64 *a, const u64 *b, u32 b_step, u64 *sums,
                              u32 rows) {
    i32 sign_a = sign_bit(p->a->type), sign_b = sign_bit(p->b->type), left[MOST_ROWS * MOST_DEPTH];
    u32 depth = p->depth, columns = p->columns;
    bool counts_xor = p->counts_xor, saturates = p->saturates;
    Shorts right[MOST_DEPTH];
    for (u32 i = 0; i < rows * depth; i += WIDTH)
        for (u32 n = 0; n < WIDTH; n++) left[i + n] = ((i32)a[i + n] ^ sign_a) - sign_a;
    for (u32 column = 0; column < columns; column += WIDTH) {
        for (u32 k = 0; k < depth; k++) {
            Longs wide;
            memcpy(&wide, b + k * b_step + column, sizeof wide);
            right[k] = (__builtin_convertvector(wide, Shorts) ^ sign_b) - sign_b;
        }
        for (u32 row = 0; row < rows; row++) {
            u64 *out = sums + row * columns + column;
            const i32 *factors = left + row * depth;
            Shorts total = {0};
            for (u32 k = 0; counts_xor && k < depth; k++) total += right[k] ^ factors[k];
#pragma GCC unroll 4
            for (u32 k = counts_xor ? depth : 0; k < depth; k++) total += right[k] * factors[k];
            for (u32 n = 0; saturates && n < WIDTH; n++)
                out[n] = (u32)MAX(MIN((i64)total[n] + (i32)out[n], INT32_MAX), INT32_MIN);
            for (u32 n = 0; !saturates && n < WIDTH; n++) out[n] = (u32)total[n] + (u32)out[n];
        }
    }
}

void SIMD_NAME(multiply)(const Product *product, const u64 *a, const u64 *b, u32 b_step, u64 *sums,
                         u32 rows) {
    PtxType type = product->a->type;
    (type == PTX_F64           ? multiply_doubles
     : ptx_type_is_float(type) ? multiply_floats
                               : multiply_integers)(product, a, b, b_step, sums, rows);
}
