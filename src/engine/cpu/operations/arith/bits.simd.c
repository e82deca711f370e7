// Logic, selection, shifts and bit fields on whole warps.
#include "engine/cpu/operations/arith/vector.h"

// These two give 0 for a count of 32 or more, and so for a negative one.
ALWAYS_INLINE Words left(Words a, Words count) {
#ifdef NATIVE
    return (Words)NATIVE(sllv_epi32)((NativeInts)a, (NativeInts)count);
#else
    return a << (count & 31) & (Words)(count < 32);
#endif
}

ALWAYS_INLINE Words right(Words a, Words count) {
#ifdef NATIVE
    return (Words)NATIVE(srlv_epi32)((NativeInts)a, (NativeInts)count);
#else
    return a >> (count & 31) & (Words)(count < 32);
#endif
}

ALWAYS_INLINE Words right_signed(Words a, Words count) {
    return (Words)((Ints)a >> (Ints)min_unsigned(count, splat(31)));
}

ALWAYS_INLINE Wide left_wide(Wide a, Words count) {
    count = min_unsigned(count, splat(64));
    return (Wide){left(a.lo, count),
                  left(a.hi, count) | right(a.lo, 32 - count) | left(a.lo, count - 32)};
}

// `fill` is all ones or all zeros.
ALWAYS_INLINE Wide right_wide(Wide a, Words count, Words fill) {
    Words lo = a.lo ^ fill, hi = a.hi ^ fill;
    count = min_unsigned(count, splat(64));
    lo = right(lo, count) | left(hi, 32 - count) | right(hi, count - 32);
    return (Wide){lo ^ fill, right(hi, count) ^ fill};
}

ALWAYS_INLINE Wide left_by(Wide a, u32 count) {
    return (Wide){a.lo << count, a.hi << count | a.lo >> (32 - count)};
}

ALWAYS_INLINE Wide right_by(Wide a, u32 count, Words high) {
    return (Wide){a.lo >> count | a.hi << (32 - count), high};
}

ALWAYS_INLINE Words limited(Words count, u32 mode) {
    if (mode & MODE_CLAMP) return min_unsigned(count, splat(32));
    return count & 31;
}

ALWAYS_INLINE Words funnel_right(Wide a, Words count) {
    return right(a.lo, count) | left(a.hi, 32 - count);
}

ALWAYS_INLINE Words low_ones(Words count) { return left(splat(1), count) - 1; }

ALWAYS_INLINE Words permute(Wide bytes, Words selectors) {
    Words result = {0};
#pragma GCC unroll 4
    for (u32 i = 0; i < 4; i++) {
        Words selector = selectors >> 4 * i;
        Words top = pick((selector & 4) == 0, bytes.lo, bytes.hi) << (~selector & 3) * 8;
        result |= pick((selector & 8) == 0, top, sign_of(top)) >> 24 << 8 * i;
    }
    return result;
}

ALWAYS_INLINE Words swap_groups(Words a, u32 bits, u32 mask) {
    return (a >> bits & mask) | (a & mask) << bits;
}

ALWAYS_INLINE Words reverse(Words a) {
    a = swap_groups(swap_groups(a, 1, 0x55555555), 2, 0x33333333);
    a = swap_groups(swap_groups(a, 4, 0x0f0f0f0f), 8, 0x00ff00ff);
    return a >> 16 | a << 16;
}

ALWAYS_INLINE Words extract(Words a, Words start, Words length, bool is_signed) {
    Words mask = low_ones(length);
    if (!is_signed) return right(a, start) & mask;
    Words field = right_signed(a, start) & mask, top = left(splat(1), length - 1);
    return (field ^ top) - top;
}

ALWAYS_INLINE Words insert(Words field, Words base, Words start, Words length) {
    return pick((Ints)left(low_ones(length), start), left(field, start), base);
}

ALWAYS_INLINE Words count_ones(Words a) {
    a -= a >> 1 & 0x55555555;
    a = (a & 0x33333333) + (a >> 2 & 0x33333333);
    return ((a + (a >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

ALWAYS_INLINE Words leading_zeros(Words a) {
#if defined(__AVX512F__)
    return (Words)_mm512_lzcnt_epi32((__m512i)a);
#else
    // With the bit below the first one cleared, the conversion cannot round up to a power of two.
    Words exponent = (Words) __builtin_convertvector((Ints)(a & ~(a >> 1)), Floats) >> 23;
    return min_unsigned(158 - exponent, splat(32)) & ~sign_of(a);
#endif
}

ALWAYS_INLINE Words leading_zeros_wide(Wide a) {
    return leading_zeros(a.hi) + (leading_zeros(a.lo) & (Words)(a.hi == 0));
}

ALWAYS_INLINE Words choose(const ChunkStep *step, u32 predicate, Words yes, Words no) {
    return chunk_select(lanes_predicate(step->lanes, step->sources[predicate]), step->chunk, yes,
                        no);
}

ALWAYS_INLINE Words shift_count(ChunkStep *step, u32 words) {
    step->odd |= chunk_below(splat(32 * words - 1), WORD(words), step->chunk);
    return WORD(words);
}

#define PAIR(lo, hi) ((Wide){lo, hi})
#define COUNT (step->mode % 32)

#define OPERATIONS(X)                                                                              \
    X(AND_32, WORD, WORD(0) & WORD(1))                                                             \
    X(AND_64, WIDE, PAIR(WORD(0) & WORD(2), WORD(1) & WORD(3)))                                    \
    X(OR_32, WORD, WORD(0) | WORD(1))                                                              \
    X(OR_64, WIDE, PAIR(WORD(0) | WORD(2), WORD(1) | WORD(3)))                                     \
    X(XOR_32, WORD, WORD(0) ^ WORD(1))                                                             \
    X(XOR_64, WIDE, PAIR(WORD(0) ^ WORD(2), WORD(1) ^ WORD(3)))                                    \
    X(SELECT_32, WORD, choose(step, 2, WORD(0), WORD(1)))                                          \
    X(SELECT_64, WIDE, PAIR(choose(step, 4, WORD(0), WORD(2)), choose(step, 4, WORD(1), WORD(3)))) \
    X(SHL_32, WORD, left(WORD(0), shift_count(step, 1)))                                           \
    X(SHR_U32, WORD, right(WORD(0), shift_count(step, 1)))                                         \
    X(SHR_S32, WORD, right_signed(WORD(0), shift_count(step, 1)))                                  \
    X(SHL_64, WIDE, left_wide(WIDE(0), shift_count(step, 2)))                                      \
    X(SHR_U64, WIDE, right_wide(WIDE(0), shift_count(step, 2), splat(0)))                          \
    X(SHR_S64, WIDE, right_wide(WIDE(0), shift_count(step, 2), sign_of(WORD(1))))                  \
    X(SHL_32_BY, WORD, WORD(0) << COUNT)                                                           \
    X(SHR_U32_BY, WORD, WORD(0) >> COUNT)                                                          \
    X(SHR_S32_BY, WORD, (Words)(INT(0) >> COUNT))                                                  \
    X(SHL_64_BY, WIDE, left_by(WIDE(0), COUNT))                                                    \
    X(SHR_U64_BY, WIDE, right_by(WIDE(0), COUNT, WORD(1) >> COUNT))                                \
    X(SHR_S64_BY, WIDE, right_by(WIDE(0), COUNT, (Words)(INT(1) >> COUNT)))                        \
    X(SHL_WIDE_U32_BY, WIDE, PAIR(WORD(0) << COUNT, WORD(0) >> (32 - COUNT)))                      \
    X(SHL_WIDE_S32_BY, WIDE, PAIR(WORD(0) << COUNT, (Words)(INT(0) >> (32 - COUNT))))              \
    X(SIGN_EXTEND_BY, WORD, (Words)((Ints)(WORD(0) << COUNT) >> COUNT))                            \
    X(FUNNEL_LEFT, WORD, funnel_right(WIDE(0), 32 - limited(WORD(2), step->mode)))                 \
    X(FUNNEL_RIGHT, WORD, funnel_right(WIDE(0), limited(WORD(2), step->mode)))                     \
    X(PERMUTE, WORD, permute(WIDE(0), WORD(2)))                                                    \
    X(REVERSE, WORD, reverse(WORD(0)))                                                             \
    X(EXTRACT_32, WORD, extract(WORD(0), WORD(1) & 255, WORD(2) & 255, step->mode & MODE_SIGNED))  \
    X(INSERT_32, WORD, insert(WORD(0), WORD(1), WORD(2) & 255, WORD(3) & 255))                     \
    X(BIT_MASK, WORD, left(low_ones(limited(WORD(1), step->mode)), limited(WORD(0), step->mode)))  \
    X(COUNT_ONES, WORD, count_ones(WORD(0)))                                                       \
    X(LEADING_ZEROS_32, WORD, leading_zeros(WORD(0)))                                              \
    X(LEADING_ZEROS_64, WORD, leading_zeros_wide(WIDE(0)))

OPERATIONS(DEFINE_HANDLER)

#define PREDICATE_OPERATIONS(X)                                                                    \
    X(AND_PREDICATE, TRUTH, (a & b))                                                               \
    X(OR_PREDICATE, TRUTH, (a | b)) X(XOR_PREDICATE, TRUTH, (a ^ b))

#define DEFINE_PREDICATE_HANDLER(op, result, expression)                                           \
    static const Insn *run_##op(Lanes *lanes, const Insn *insn) {                                  \
        u32 a = lanes_predicate(lanes, insn->arg[1]), b = lanes_predicate(lanes, insn->arg[2]);    \
        lanes_set_predicate(lanes, insn->arg[0], expression);                                      \
        return lanes_go(lanes, insn + 1);                                                          \
    }

PREDICATE_OPERATIONS(DEFINE_PREDICATE_HANDLER)

void SIMD_NAME(bit_handlers)(Handler *table) {
    OPERATIONS(ENTER_HANDLER)
    PREDICATE_OPERATIONS(ENTER_HANDLER)
}
