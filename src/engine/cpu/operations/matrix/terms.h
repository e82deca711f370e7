// What both forms of the tensor cores' sums have in common. For *.simd.c files.
#pragma once
#include "engine/cpu/operations/arith/format.h"
#include "engine/cpu/operations/matrix/dot.h"
#include "engine/cpu/simd.h"

#include <math.h>

enum { WIDTH = 8, MOST_TERMS = 128, NO_EXPONENT = -4096 };

typedef i64 Longs __attribute__((vector_size(WIDTH * 8)));
typedef i32 Shorts __attribute__((vector_size(WIDTH * 4)));

// The bits that are kept of each term, below the largest exponent.
static inline u32 precision_of(const Product *p) { return p->summation == SUM_FUSED_FP8 ? 13 : 25; }

static inline i32 least_exponent(PtxType type, Summation summation) {
    if (type == PTX_E4M3 && summation != SUM_THROUGH_F16) return -6;
    return type == PTX_F16 || type == PTX_E4M3 || type == PTX_E5M2 ? -14 : -126;
}

static inline u64 rounded(PtxType type, double sum, u32 precision) {
    if (UNLIKELY(isnan(sum))) return format_nan(type);
    if (sum == 0) return 0;
    if (type == PTX_F16) {
        u64 bits = format_round(type, sum, ROUND_NEAREST);
        return bits == 0x8000 ? 0 : bits;
    }
    sum = double_of(double_bits(sum) & UINT64_MAX << (52 - MIN(precision, 23)));
    if (LIKELY(fabs(sum) >= 0x1p-126)) return float_bits((float)sum);
    u64 bits = format_round(type, sum, ROUND_ZERO);
    return bits == 0x80000000 ? 0 : bits;
}
