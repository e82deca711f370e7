// Whole-warp vectors. A file named *.simd.c is compiled once for each instruction set; its only
// external names are made with SIMD_NAME.
#pragma once
#include "base/settings.h"
#include "engine/cpu/lanes.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#define SIMD_PASTE_(name, set) name##_##set
#define SIMD_PASTE(name, set) SIMD_PASTE_(name, set)
#define SIMD_NAME(name) SIMD_PASTE(name, SIMD_SET)

// Declares a function of a *.simd.c file that enters its handlers in a table indexed by Op.
#define SIMD_HANDLERS(name)                                                                        \
    void name##_portable(Handler *table);                                                          \
    void name##_avx2(Handler *table);                                                              \
    void name##_avx512(Handler *table)

// A slot is CHUNKS native vectors of CHUNK_LANES lanes.
#if defined(__AVX512F__)
#define CHUNK_LANES 16
#elif defined(__AVX2__)
#define CHUNK_LANES 8
#else
#define CHUNK_LANES 4
#endif
#define CHUNKS (WARP_SIZE / CHUNK_LANES)
#define FOR_CHUNKS(c) _Pragma("GCC unroll 8") for (u32 c = 0; (c) < CHUNKS; (c)++)

typedef u32 Words __attribute__((vector_size(CHUNK_LANES * 4), aligned(1), may_alias));
typedef i32 Ints __attribute__((vector_size(CHUNK_LANES * 4), aligned(1), may_alias));
typedef float Floats __attribute__((vector_size(CHUNK_LANES * 4), aligned(1), may_alias));

ALWAYS_INLINE Words chunk_get(const void *slot, u32 chunk) { return ((const Words *)slot)[chunk]; }
ALWAYS_INLINE void chunk_set(void *slot, u32 chunk, Words value) { ((Words *)slot)[chunk] = value; }

ALWAYS_INLINE Words chunk_lane_numbers(u32 chunk) {
    static const u32 numbers[WARP_SIZE] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                           11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                           22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
    return chunk_get(numbers, chunk);
}

// This chunk's part of a lane mask, from the result of a vector comparison.
ALWAYS_INLINE u32 chunk_mask(Ints truth, u32 chunk) {
#if defined(__AVX512F__)
    u32 bits = _mm512_movepi32_mask((__m512i)truth);
#elif defined(__AVX2__)
    u32 bits = (u32)_mm256_movemask_ps((__m256)truth);
#else
    u32 bits = (truth[0] & 1) | (truth[1] & 2) | (truth[2] & 4) | (truth[3] & 8);
#endif
    return bits << (chunk * CHUNK_LANES);
}

// The same straight from two chunks, which spares AVX-512 a round trip through a vector.
#if defined(__AVX512F__)
#define CHUNK_TEST(name, native, plain)                                                            \
    ALWAYS_INLINE u32 name(Words a, Words b, u32 chunk) {                                          \
        return (u32)_mm512_##native##_mask((__m512i)a, (__m512i)b) << chunk * CHUNK_LANES;         \
    }
#else
#define CHUNK_TEST(name, native, plain)                                                            \
    ALWAYS_INLINE u32 name(Words a, Words b, u32 chunk) { return chunk_mask(plain, chunk); }
#endif
CHUNK_TEST(chunk_equal, cmpeq_epi32, a == b)
CHUNK_TEST(chunk_less, cmplt_epi32, (Ints)a < (Ints)b)
CHUNK_TEST(chunk_below, cmplt_epu32, a < b)

ALWAYS_INLINE Words splat(u32 value) { return (Words){0} + value; }

ALWAYS_INLINE bool chunk_is_zero(Words a) {
#if defined(__AVX512F__)
    return !_mm512_test_epi32_mask((__m512i)a, (__m512i)a);
#elif defined(__AVX2__)
    return _mm256_testz_si256((__m256i)a, (__m256i)a);
#else
    return !(a[0] | a[1] | a[2] | a[3]);
#endif
}

#if defined(__AVX512F__)
#define NATIVE(name) _mm512_##name
typedef __m512i NativeInts;
typedef __m512 NativeFloats;
typedef __m512d NativeDoubles;
#elif defined(__AVX2__)
#define NATIVE(name) _mm256_##name
typedef __m256i NativeInts;
typedef __m256 NativeFloats;
typedef __m256d NativeDoubles;
#endif

ALWAYS_INLINE Words pick(Ints truth, Words yes, Words no) {
    return (yes & (Words)truth) | (no & ~(Words)truth);
}

#define ELEMENTWISE(name, Type, native, plain)                                                     \
    ALWAYS_INLINE Words name(Words a, Words b) { return ELEMENTWISE_BODY(Type, native, plain); }
#ifdef NATIVE
#define ELEMENTWISE_BODY(Type, native, plain) (Words) NATIVE(native)((NativeInts)a, (NativeInts)b)
#else
#define ELEMENTWISE_BODY(Type, native, plain) pick((Type)a plain(Type) b, a, b)
#endif
ELEMENTWISE(min_unsigned, Words, min_epu32, <)
ELEMENTWISE(max_unsigned, Words, max_epu32, >)
ELEMENTWISE(min_signed, Ints, min_epi32, <)
ELEMENTWISE(max_signed, Ints, max_epi32, >)

// `chosen` in the lanes of `mask`, `other` in the rest.
ALWAYS_INLINE Words chunk_select(u32 mask, u32 chunk, Words chosen, Words other) {
#if defined(__AVX512F__)
    return (Words)_mm512_mask_mov_epi32((__m512i)other, (__mmask16)(mask >> (chunk * 16)),
                                        (__m512i)chosen);
#elif defined(__AVX2__)
    Words signs = splat(mask) << (31 - chunk_lane_numbers(chunk));
    return (Words)_mm256_blendv_ps((__m256)other, (__m256)chosen, (__m256)signs);
#else
    Words truth = (Words)((splat(1) << chunk_lane_numbers(chunk) & mask) != 0);
    return (chosen & truth) | (other & ~truth);
#endif
}

// These write the lanes of `mask` in a slot that no other host thread uses.
ALWAYS_INLINE void chunk_blend(void *slot, u32 chunk, u32 mask, Words value) {
    chunk_set(slot, chunk, chunk_select(mask, chunk, value, chunk_get(slot, chunk)));
}

ALWAYS_INLINE void chunk_put(void *slot, u32 chunk, u32 mask, Words value) {
    if (LIKELY(mask == ALL_LANES))
        chunk_set(slot, chunk, value);
    else
        chunk_blend(slot, chunk, mask, value);
}
