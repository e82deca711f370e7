// f32 and f64 arithmetic and comparison on whole warps.
#include "engine/cpu/operations/arith/vector.h"

#include <math.h>

ALWAYS_INLINE Floats fused(Floats a, Floats b, Floats c) {
#ifdef NATIVE
    return (Floats)NATIVE(fmadd_ps)((NativeFloats)a, (NativeFloats)b, (NativeFloats)c);
#else
    FOR_ELEMENTS (i, a) a[i] = fmaf(a[i], b[i], c[i]);
    return a;
#endif
}

ALWAYS_INLINE Doubles fused_doubles(Doubles a, Doubles b, Doubles c) {
#ifdef NATIVE
    return (Doubles)NATIVE(fmadd_pd)((NativeDoubles)a, (NativeDoubles)b, (NativeDoubles)c);
#else
    FOR_ELEMENTS (i, a) a[i] = fma(a[i], b[i], c[i]);
    return a;
#endif
}

ALWAYS_INLINE Floats root(Floats a) {
#ifdef NATIVE
    return (Floats)NATIVE(sqrt_ps)((NativeFloats)a);
#else
    FOR_ELEMENTS (i, a) a[i] = sqrtf(a[i]);
    return a;
#endif
}

ALWAYS_INLINE Doubles root_doubles(Doubles a) {
#ifdef NATIVE
    return (Doubles)NATIVE(sqrt_pd)((NativeDoubles)a);
#else
    FOR_ELEMENTS (i, a) a[i] = sqrt(a[i]);
    return a;
#endif
}

// Floats as integers in the same order, with -0 below +0. It is its own inverse.
ALWAYS_INLINE Words ordered(Words a) { return a ^ sign_of(a) >> 1; }

ALWAYS_INLINE Words extreme(ChunkStep *step, Floats x, Floats y, bool largest) {
    Words a = (Words)x, b = (Words)y;
    if (step->mode & (MODE_NAN | MODE_XORSIGN)) step->hard = ALL_LANES;
    a = pick(is_nan(a), b, a);
    b = pick(is_nan(b), a, b);
    Words result =
        largest ? max_signed(ordered(a), ordered(b)) : min_signed(ordered(a), ordered(b));
    return finish_f32((Floats)ordered(result), 0);
}

ALWAYS_INLINE Floats divide_approximately(Floats a, Floats b) {
    Words infinite = ((Words)b & SIGN_BIT) | F32_INFINITY | (Words)is_nan((Words)b);
    return a / (Floats)pick((Ints)size_of((Words)b) > 0x7e800000, infinite, (Words)b);
}

// Which NaN comes out is for the scalar code to say.
ALWAYS_INLINE Wide finish_f64(ChunkStep *step, Wide result) {
    if (LIKELY(!chunk_below(splat(F64_INFINITY - 1), size_of(result.hi), step->chunk)))
        return result;
    step_mark_hard(step, is_nan_wide(result));
    watch_float(step, size_of(result.hi), F64_INFINITY, 2);
    return result;
}

// An expression of F64 sources is evaluated for both native vectors that a chunk fills.
#define PART(half, expression)                                                                     \
    __extension__({                                                                                \
        enum { SECOND = (half) };                                                                  \
        (Longs)(expression);                                                                       \
    })
#define F64(i) ((Doubles)(SECOND ? joined(WIDE(i)).second : joined(WIDE(i)).first))
#define BOTH(expression) wide_of(PART(0, expression), PART(1, expression))
#define TEST_F64(expression) ((Ints)BOTH(expression).lo)
#define RESULT_F64(expression) finish_f64(step, BOTH(expression))
#define RESULT_F32(expression) finish_rounded(step, expression)

ALWAYS_INLINE Wide extreme_f64(ChunkStep *step, bool largest) {
    step_mark_hard(step, is_nan_wide(WIDE(0)) | is_nan_wide(WIDE(2)));
    Ints less = TEST_F64(F64(0) < F64(2)) | (TEST_F64(F64(0) == F64(2)) & (INT(1) < 0));
    return pick_wide(largest ? ~less : less, WIDE(0), WIDE(2));
}

ALWAYS_INLINE Words high_word_function(ChunkStep *step, bool takes_root) {
    Words high = WORD(0);
    step_mark_hard(step, (takes_root ? high : size_of(high)) - 0x00100000 >= 0x7fc00000);
    Joined a = joined((Wide){splat(0), high});
    Doubles first = (Doubles)a.first, second = (Doubles)a.second;
    if (takes_root) first = root_doubles(first), second = root_doubles(second);
    return wide_of((Longs)(1 / first), (Longs)(1 / second)).hi;
}

#define ROUNDED_OPERATIONS(X)                                                                      \
    X(ADD_F32, WORD, RESULT_F32(F32(0) + F32(1)))                                                  \
    X(SUB_F32, WORD, RESULT_F32(F32(0) - F32(1)))                                                  \
    X(MUL_F32, WORD, RESULT_F32(F32(0) * F32(1)))                                                  \
    X(FMA_F32, WORD, RESULT_F32(fused(F32(0), F32(1), F32(2))))                                    \
    X(DIV_F32, WORD, RESULT_F32(F32(0) / F32(1)))                                                  \
    X(SQRT_F32, WORD, RESULT_F32(root(F32(0))))                                                    \
    X(ADD_F64, WIDE, RESULT_F64(F64(0) + F64(2)))                                                  \
    X(SUB_F64, WIDE, RESULT_F64(F64(0) - F64(2)))                                                  \
    X(MUL_F64, WIDE, RESULT_F64(F64(0) * F64(2)))                                                  \
    X(FMA_F64, WIDE, RESULT_F64(fused_doubles(F64(0), F64(2), F64(4))))                            \
    X(DIV_F64, WIDE, RESULT_F64(F64(0) / F64(2)))                                                  \
    X(SQRT_F64, WIDE, RESULT_F64(root_doubles(F64(0))))

#define OPERATIONS(X)                                                                              \
    X(MIN_F32, WORD, extreme(step, F32(0), F32(1), false))                                         \
    X(MAX_F32, WORD, extreme(step, F32(0), F32(1), true))                                          \
    X(NEG_F32, WORD, finish_f32(-F32(0), 0))                                                       \
    X(ABS_F32, WORD, finish_f32((Floats)size_of((Words)F32(0)), 0))                                \
    X(DIV_APPROX_F32, WORD, RESULT_F32(divide_approximately(F32(0), F32(1))))                      \
    X(RSQRT_F32, WORD, finish_watched(step, 1 / root(F32(0)), 0))                                  \
    X(EQUAL_F32, TRUTH, F32(0) == F32(1))                                                          \
    X(UNEQUAL_F32, TRUTH, (F32(0) < F32(1)) | (F32(0) > F32(1)))                                   \
    X(LESS_F32, TRUTH, F32(0) < F32(1))                                                            \
    X(LESS_EQUAL_F32, TRUTH, F32(0) <= F32(1))                                                     \
    X(UNORDERED_F32, TRUTH, is_nan(WORD(0)) | is_nan(WORD(1)))                                     \
    X(MIN_F64, WIDE, extreme_f64(step, false))                                                     \
    X(MAX_F64, WIDE, extreme_f64(step, true))                                                      \
    X(NEG_F64, WIDE, finish_f64(step, (Wide){WORD(0), WORD(1) ^ SIGN_BIT}))                        \
    X(ABS_F64, WIDE, finish_f64(step, (Wide){WORD(0), size_of(WORD(1))}))                          \
    X(RSQRT_F64, WIDE, RESULT_F64(1 / root_doubles(F64(0))))                                       \
    X(RCP_HIGH_F64, WORD, high_word_function(step, false))                                         \
    X(RSQRT_HIGH_F64, WORD, high_word_function(step, true))                                        \
    X(EQUAL_F64, TRUTH, TEST_F64(F64(0) == F64(2)))                                                \
    X(UNEQUAL_F64, TRUTH, TEST_F64((F64(0) < F64(2)) | (F64(0) > F64(2))))                         \
    X(LESS_F64, TRUTH, TEST_F64(F64(0) < F64(2)))                                                  \
    X(LESS_EQUAL_F64, TRUTH, TEST_F64(F64(0) <= F64(2)))                                           \
    X(UNORDERED_F64, TRUTH, is_nan_wide(WIDE(0)) | is_nan_wide(WIDE(2)))

ROUNDED_OPERATIONS(DEFINE_ROUNDED_HANDLER)
OPERATIONS(DEFINE_HANDLER)

void SIMD_NAME(float_handlers)(Handler *table) {
    ROUNDED_OPERATIONS(ENTER_HANDLER)
    OPERATIONS(ENTER_HANDLER)
}
