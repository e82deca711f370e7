// The common conversions, and 16-bit floating-point arithmetic, on whole warps.
#include "engine/cpu/operations/arith/vector.h"

// A whole chunk of 64-bit values, in the order of its lanes.
typedef double TwiceDoubles __attribute__((vector_size(CHUNK_LANES * 8)));
typedef u64 TwiceLongs __attribute__((vector_size(CHUNK_LANES * 8)));

#define CONVERTED(value, Type) __builtin_convertvector(value, Type)
#define DOUBLES_OF(wide)                                                                           \
    ((TwiceDoubles)(CONVERTED((wide).lo, TwiceLongs) | CONVERTED((wide).hi, TwiceLongs) << 32))
#define WIDE_OF(doubles)                                                                           \
    ((Wide){CONVERTED((TwiceLongs)(doubles), Words), CONVERTED((TwiceLongs)(doubles) >> 32, Words)})

#if defined(__AVX512F__)
#define ROUND_NATIVE(kind, a, direction) _mm512_roundscale_##kind(a, direction)
#elif defined(__AVX2__)
#define ROUND_NATIVE(kind, a, direction) _mm256_round_##kind(a, direction)
#endif

#ifdef NATIVE
#define DEFINE_WHOLE(name, Type, Native, kind)                                                     \
    ALWAYS_INLINE Type name(Type a, u32 mode) {                                                    \
        switch (mode_rounding(mode)) {                                                             \
        case ROUND_ZERO: return (Type)ROUND_NATIVE(kind, (Native)a, _MM_FROUND_TO_ZERO);           \
        case ROUND_DOWN: return (Type)ROUND_NATIVE(kind, (Native)a, _MM_FROUND_TO_NEG_INF);        \
        case ROUND_UP: return (Type)ROUND_NATIVE(kind, (Native)a, _MM_FROUND_TO_POS_INF);          \
        default: return (Type)ROUND_NATIVE(kind, (Native)a, _MM_FROUND_TO_NEAREST_INT);            \
        }                                                                                          \
    }
#else
#define DEFINE_WHOLE(name, Type, Native, kind)                                                     \
    static Type name(Type a, u32 mode) {                                                           \
        FOR_ELEMENTS (i, a) a[i] = (__typeof__(a[0]))scalar_whole(a[i], mode_rounding(mode));      \
        return a;                                                                                  \
    }
#endif
DEFINE_WHOLE(whole, Floats, NativeFloats, ps)
DEFINE_WHOLE(whole_doubles, Doubles, NativeDoubles, pd)

ALWAYS_INLINE bool to_signed(const ChunkStep *step) {
    return mode_to(step->mode) == PTX_S32 || mode_to(step->mode) == PTX_S64;
}

ALWAYS_INLINE Words f32_to_integer(const ChunkStep *step) {
    Floats a = whole(F32(0), step->mode);
    if (to_signed(step)) {
        Ints fits = (Ints)size_of((Words)a) < 0x4f000000;
        Words limit = (sign_of((Words)a) ^ INT32_MAX) & ~(Words)is_nan((Words)a);
        return pick(fits, (Words)CONVERTED((Floats)((Ints)a & fits), Ints), limit);
    }
    Ints too_large = a >= 0x1p32F, large = a >= 0x1p31F;
    a = (Floats)((Ints)(a - (Floats)(large & 0x4f000000)) & (a > 0) & ~too_large);
    return (Words)CONVERTED(a, Ints) | ((Words)large & SIGN_BIT) | (Words)too_large;
}

// Adding 1.5 * 2^52 to a whole number below 2^51 leaves it in the low bits.
ALWAYS_INLINE Wide f64_to_integer(ChunkStep *step, u32 bits) {
    Wide a = WIDE(0);
    step_mark_hard(step, (to_signed(step) ? size_of(a.hi) : a.hi) >= (1023 + bits) << 20);
    Joined x = joined(a);
    Wide sum = wide_of((Longs)(whole_doubles((Doubles)x.first, step->mode) + 0x1.8p52),
                       (Longs)(whole_doubles((Doubles)x.second, step->mode) + 0x1.8p52));
    return (Wide){sum.lo, sum.hi - 0x43380000};
}

ALWAYS_INLINE Wide whole_f64(ChunkStep *step) {
    step_mark_hard(step, is_nan_wide(WIDE(0)));
    Joined x = joined(WIDE(0));
    return wide_of((Longs)whole_doubles((Doubles)x.first, step->mode),
                   (Longs)whole_doubles((Doubles)x.second, step->mode));
}

// Each word is put into a double of a known exponent; only their sum is rounded.
ALWAYS_INLINE Wide integer_to_f64(Wide a, bool is_signed) {
    Joined low = joined((Wide){a.lo, splat(0x43300000)});
    Joined high = joined((Wide){a.hi ^ (is_signed ? SIGN_BIT : 0), splat(0x45300000)});
    double offset = 0x1p84 + 0x1p52 + (is_signed ? 0x1p63 : 0);
    return wide_of((Longs)((Doubles)high.first - offset + (Doubles)low.first),
                   (Longs)((Doubles)high.second - offset + (Doubles)low.second));
}

ALWAYS_INLINE Words narrowed(Wide a) { return (Words)CONVERTED(DOUBLES_OF(a), Floats); }

// Up to 2^52 the way through a double rounds only once.
ALWAYS_INLINE Words integer_to_f32(ChunkStep *step) {
    bool is_signed = mode_from(step->mode) == PTX_S64;
    step_mark_hard(step, (WORD(1) ^ (sign_of(WORD(1)) & -(u32)is_signed)) >= 1 << 20);
    return narrowed(integer_to_f64(WIDE(0), is_signed));
}

ALWAYS_INLINE Wide f32_to_f64(ChunkStep *step) {
    step_mark_hard(step, is_nan(WORD(0)));
    TwiceDoubles a = CONVERTED(F32(0), TwiceDoubles);
    return WIDE_OF(a);
}

ALWAYS_INLINE Words f64_to_f32(ChunkStep *step) {
    step_mark_hard(step, is_nan_wide(WIDE(0)));
    Words bits = narrowed(WIDE(0));
    if (step->mode & MODE_FTZ) step_mark_hard(step, size_of(bits) == 1 << 23);
    step_mark_odd(step, (size_of(bits) == F32_INFINITY) & ((Ints)size_of(WORD(1)) < F64_INFINITY));
    return flush(bits, step->mode);
}

ALWAYS_INLINE Floats half_value(Words a) {
#if defined(__AVX512F__)
    return (Floats)_mm512_cvtph_ps(_mm512_cvtepi32_epi16((__m512i)a));
#elif defined(__F16C__)
    __m256i halves = (__m256i)(a & 0xffff);
    return (Floats)_mm256_cvtph_ps(
        _mm_packus_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
#else
    Words size = (a & 0x7fff) << 13;
    Floats small = CONVERTED((Ints)a & 0x3ff, Floats) * 0x1p-24F;
    Words large = size + (112 << 23) + ((Words)((Ints)size >= 0x0f800000) & 112 << 23);
    return (Floats)(pick((Ints)size < 0x00800000, (Words)small, large) | (a << 16 & SIGN_BIT));
#endif
}

ALWAYS_INLINE Words half_bits(Floats value) {
    Words a = (Words)value;
#if defined(__AVX512F__)
    Words bits =
        (Words)_mm512_cvtepu16_epi32(_mm512_cvtps_ph((__m512)a, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__F16C__)
    Words bits =
        (Words)_mm256_cvtepu16_epi32(_mm256_cvtps_ph((__m256)a, _MM_FROUND_TO_NEAREST_INT));
#else
    // The last bit of 0.5 is worth the least subnormal, so adding that rounds a small number.
    Words size = size_of(a), small = (Words)((Floats)size + 0.5F) - 0x3f000000;
    Words large =
        min_unsigned((size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13, splat(0x7c00));
    Words bits = pick((Ints)size < 113 << 23, small, large) | (a >> 16 & 0x8000);
#endif
    return pick(is_nan(a), splat(0x7fff), bits);
}

ALWAYS_INLINE Words bfloat_bits(Words a) {
    return pick(is_nan(a), splat(0x7fff), (a + 0x7fff + (a >> 16 & 1)) >> 16);
}

// `bits` is an f32 as a 16-bit number.
ALWAYS_INLINE Words watch_narrowing(ChunkStep *step, Words bits, u32 infinity) {
    step_mark_odd(step, ((bits & INT16_MAX) == infinity) & ((Ints)size_of(WORD(0)) < F32_INFINITY));
    return bits;
}

ALWAYS_INLINE Words watch_half(ChunkStep *step, Words bits, u32 infinity) {
    watch_float(step, bits & INT16_MAX, infinity, 1);
    return bits;
}

// An f64's top word, like an f32, has at least these bits set if it is not finite.
ALWAYS_INLINE Words math_result(ChunkStep *step) {
    step_mark_odd(step, (WORD(0) & F32_INFINITY) == F32_INFINITY);
    return WORD(0);
}

// The product of two 16-bit numbers is exact in an f32. The sum is rounded to odd, so that rounding
// it again is right.
ALWAYS_INLINE Words fused_half(ChunkStep *step) {
    bool bfloat = step->mode & MODE_BFLOAT;
    if (step->mode & ~(u32)MODE_BFLOAT) step->hard = ALL_LANES;
    Floats a = bfloat ? (Floats)(WORD(0) << 16) : half_value(WORD(0));
    Floats b = bfloat ? (Floats)(WORD(1) << 16) : half_value(WORD(1));
    Floats c = bfloat ? (Floats)(WORD(2) << 16) : half_value(WORD(2));
    Floats product = a * b, sum = product + c, c_part = sum - product;
    Floats error = (product - (sum - c_part)) + (c - c_part);
    Words inexact = (Words)((error < 0) | (error > 0));
    Words odd = ((Words)sum + (sign_of((Words)sum ^ (Words)error) & inexact)) | (inexact & 1);
    if (!bfloat) return watch_half(step, half_bits((Floats)odd), F16_INFINITY);
    Ints near_limits = size_of((Words)product) - (1 << 23) >= 252U << 23;
    step_mark_hard(step, near_limits & (a != 0) & (b != 0));
    return watch_half(step, bfloat_bits(odd), BF16_INFINITY);
}

#define OPERATIONS(X)                                                                              \
    X(S32_TO_F32, WORD, (Words)CONVERTED(INT(0), Floats))                                          \
    X(U32_TO_F32, WORD, (Words)CONVERTED(WORD(0), Floats))                                         \
    X(S32_TO_F64, WIDE, integer_to_f64((Wide){WORD(0), sign_of(WORD(0))}, true))                   \
    X(U32_TO_F64, WIDE, integer_to_f64((Wide){WORD(0), splat(0)}, false))                          \
    X(I64_TO_F32, WORD, integer_to_f32(step))                                                      \
    X(I64_TO_F64, WIDE, integer_to_f64(WIDE(0), mode_from(step->mode) == PTX_S64))                 \
    X(F32_TO_I32, WORD, f32_to_integer(step))                                                      \
    X(F64_TO_I32, WORD, f64_to_integer(step, 30).lo)                                               \
    X(F64_TO_I64, WIDE, f64_to_integer(step, 50))                                                  \
    X(F32_TO_F32, WORD,                                                                            \
      finish_f32(step->mode &MODE_INTEGRAL ? whole(F32(0), step->mode) : F32(0), step->mode))      \
    X(F64_TO_F64, WIDE, whole_f64(step))                                                           \
    X(F32_TO_F64, WIDE, f32_to_f64(step))                                                          \
    X(F64_TO_F32, WORD, f64_to_f32(step))                                                          \
    X(F16_TO_F32, WORD, finish_f32(half_value(WORD(0)), 0))                                        \
    X(F32_TO_F16, WORD, watch_narrowing(step, half_bits((Floats)WORD(0)), F16_INFINITY))           \
    X(F32_TO_BF16, WORD, watch_narrowing(step, bfloat_bits(WORD(0)), BF16_INFINITY))               \
    X(MATH_RESULT, WORD, math_result(step))                                                        \
    X(FMA_F16, WORD, fused_half(step))

OPERATIONS(DEFINE_HANDLER)

void SIMD_NAME(convert_handlers)(Handler *table) { OPERATIONS(ENTER_HANDLER) }
