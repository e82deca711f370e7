// Integer arithmetic and comparison on whole warps.
#include "engine/cpu/operations/arith/vector.h"

typedef double TwiceDoubles __attribute__((vector_size(CHUNK_LANES * 8)));

ALWAYS_INLINE Wide add(Wide a, Wide b) {
    Words lo = a.lo + b.lo;
    return (Wide){lo, a.hi + b.hi - (Words)(lo < a.lo)};
}

ALWAYS_INLINE Wide subtract(Wide a, Wide b) {
    return (Wide){a.lo - b.lo, a.hi - b.hi + (Words)(a.lo < b.lo)};
}

ALWAYS_INLINE Wide zero_extended(Words a) { return (Wide){a, splat(0)}; }

ALWAYS_INLINE Wide scaled(Words a, u32 shift, bool is_signed) {
    return (Wide){a << shift, is_signed ? (Words)((Ints)a >> (32 - shift)) : a >> (32 - shift)};
}

// The products of the even lanes.
ALWAYS_INLINE Longs even_products(Longs a, Longs b, bool is_signed) {
#ifdef NATIVE
    return (Longs)(is_signed ? NATIVE(mul_epi32)((NativeInts)a, (NativeInts)b)
                             : NATIVE(mul_epu32)((NativeInts)a, (NativeInts)b));
#else
    FOR_ELEMENTS (i, a)
        a[i] = is_signed ? (u64)((i64)(i32)a[i] * (i32)b[i]) : (u64)(u32)a[i] * (u32)b[i];
    return a;
#endif
}

ALWAYS_INLINE Wide product(Words a, Words b, bool is_signed) {
    Longs even = even_products((Longs)a, (Longs)b, is_signed);
    Longs odd = even_products((Longs)a >> 32, (Longs)b >> 32, is_signed);
    const u64 low = UINT32_MAX;
    return (Wide){(Words)((even & low) | odd << 32), (Words)(even >> 32 | (odd & ~low))};
}

ALWAYS_INLINE Wide multiply(Wide a, Wide b) {
    Wide result = product(a.lo, b.lo, false);
    result.hi += a.lo * b.hi + a.hi * b.lo;
    return result;
}

ALWAYS_INLINE Wide multiply_high(Wide a, Wide b, bool is_signed) {
    Wide first = add(product(a.hi, b.lo, false), zero_extended(product(a.lo, b.lo, false).hi));
    Wide second = add(product(a.lo, b.hi, false), zero_extended(first.lo));
    Wide high = add(product(a.hi, b.hi, false), zero_extended(first.hi));
    high = add(high, zero_extended(second.hi));
    if (!is_signed) return high;
    high = subtract(high, (Wide){b.lo & sign_of(a.hi), b.hi & sign_of(a.hi)});
    return subtract(high, (Wide){a.lo & sign_of(b.hi), a.hi & sign_of(b.hi)});
}

// A quotient of two words is never so near a whole number that a double rounds up to it.
ALWAYS_INLINE Words divide_signed(ChunkStep *step, Words a, Words b) {
    Ints hard = (b == 0) | ((a == SIGN_BIT) & (b == UINT32_MAX));
    step_mark_hard(step, hard);
    b = pick(hard, splat(1), b);
    return (Words) __builtin_convertvector(__builtin_convertvector((Ints)a, TwiceDoubles) /
                                               __builtin_convertvector((Ints)b, TwiceDoubles),
                                           Ints);
}

// Halving the dividend makes both fit a signed word, and leaves the quotient at most 1 short.
ALWAYS_INLINE Words divide_unsigned(ChunkStep *step, Words a, Words b) {
    Words quotient = (divide_signed(step, a >> 1, b) << 1) & ~sign_of(b);
    return quotient - (Words)(a - quotient * b >= b);
}

// Only numbers that fit in a word are divided here.
ALWAYS_INLINE Wide divide_wide(ChunkStep *step, Wide a, Wide b, bool remainder) {
    step_mark_hard(step, (a.hi | b.hi) != 0);
    Words quotient = divide_unsigned(step, a.lo, b.lo);
    if (remainder) return zero_extended(a.lo - quotient * b.lo);
    return zero_extended(quotient);
}

ALWAYS_INLINE Ints less_wide(Wide a, Wide b, Ints high_less) {
    return high_less | ((a.hi == b.hi) & (a.lo < b.lo));
}

ALWAYS_INLINE Words byte_of(Words a, u32 i, bool is_signed) {
    Words top = a << (24 - 8 * i);
    if (is_signed) return (Words)((Ints)top >> 24);
    return top >> 24;
}

ALWAYS_INLINE Words dot(Words a, Words b, Words sum, u32 mode) {
    for (u32 i = 0; i < 4; i++)
        sum += byte_of(a, i, mode & MODE_SIGNED) * byte_of(b, i, mode & MODE_SIGNED_B);
    return sum;
}

#define OPERATIONS(X)                                                                              \
    X(ADD_32, WORD, WORD(0) + WORD(1))                                                             \
    X(ADD_64, WIDE, add(WIDE(0), WIDE(2)))                                                         \
    X(SUB_32, WORD, WORD(0) - WORD(1))                                                             \
    X(SUB_64, WIDE, subtract(WIDE(0), WIDE(2)))                                                    \
    X(ADD_CARRY, WIDE,                                                                             \
      add(add(zero_extended(WORD(0)), zero_extended(WORD(1) ^ step->mode)),                        \
          zero_extended(WORD(2) & 1)))                                                             \
    X(MUL_32, WORD, WORD(0) * WORD(1))                                                             \
    X(MUL_64, WIDE, multiply(WIDE(0), WIDE(2)))                                                    \
    X(MAD_32, WORD, WORD(0) * WORD(1) + WORD(2))                                                   \
    X(MAD_64, WIDE, add(multiply(WIDE(0), WIDE(2)), WIDE(4)))                                      \
    X(MUL_WIDE_U32, WIDE, product(WORD(0), WORD(1), false))                                        \
    X(MUL_WIDE_S32, WIDE, product(WORD(0), WORD(1), true))                                         \
    X(MAD_WIDE_U32, WIDE, add(product(WORD(0), WORD(1), false), WIDE(2)))                          \
    X(MAD_WIDE_S32, WIDE, add(product(WORD(0), WORD(1), true), WIDE(2)))                           \
    X(INDEX_U32, WIDE, add(WIDE(0), scaled(WORD(2), step->mode, false)))                           \
    X(INDEX_S32, WIDE, add(WIDE(0), scaled(WORD(2), step->mode, true)))                            \
    X(MUL_HIGH_U32, WORD, product(WORD(0), WORD(1), false).hi)                                     \
    X(MUL_HIGH_S32, WORD, product(WORD(0), WORD(1), true).hi)                                      \
    X(MUL_HIGH_U64, WIDE, multiply_high(WIDE(0), WIDE(2), false))                                  \
    X(MUL_HIGH_S64, WIDE, multiply_high(WIDE(0), WIDE(2), true))                                   \
    X(DIV_U32, WORD, divide_unsigned(step, WORD(0), WORD(1)))                                      \
    X(DIV_S32, WORD, divide_signed(step, WORD(0), WORD(1)))                                        \
    X(DIV_U64, WIDE, divide_wide(step, WIDE(0), WIDE(2), false))                                   \
    X(REM_U32, WORD, WORD(0) - divide_unsigned(step, WORD(0), WORD(1)) * WORD(1))                  \
    X(REM_S32, WORD, WORD(0) - divide_signed(step, WORD(0), WORD(1)) * WORD(1))                    \
    X(REM_U64, WIDE, divide_wide(step, WIDE(0), WIDE(2), true))                                    \
    X(MIN_U32, WORD, min_unsigned(WORD(0), WORD(1)))                                               \
    X(MIN_S32, WORD, min_signed(WORD(0), WORD(1)))                                                 \
    X(MAX_U32, WORD, max_unsigned(WORD(0), WORD(1)))                                               \
    X(MAX_S32, WORD, max_signed(WORD(0), WORD(1)))                                                 \
    X(ABS_32, WORD, max_signed(WORD(0), -WORD(0)))                                                 \
    X(DOT_4, WORD, dot(WORD(0), WORD(1), WORD(2), step->mode))                                     \
    X(EQUAL_32, MASK, chunk_equal(WORD(0), WORD(1), step->chunk))                                  \
    X(EQUAL_64, TRUTH, ((WORD(0) ^ WORD(2)) | (WORD(1) ^ WORD(3))) == 0)                           \
    X(LESS_U32, MASK, chunk_below(WORD(0), WORD(1), step->chunk))                                  \
    X(LESS_S32, MASK, chunk_less(WORD(0), WORD(1), step->chunk))                                   \
    X(LESS_U64, TRUTH, less_wide(WIDE(0), WIDE(2), WORD(1) < WORD(3)))                             \
    X(LESS_S64, TRUTH, less_wide(WIDE(0), WIDE(2), INT(1) < INT(3)))

OPERATIONS(DEFINE_HANDLER)

void SIMD_NAME(integer_handlers)(Handler *table) {
    OPERATIONS(ENTER_HANDLER)
    table[OP_DIV_S64] = run_DIV_U64;
    table[OP_REM_S64] = run_REM_U64;
}
