// The quick sums of the tensor cores against the plain ones, on random matrices.
#include "engine/cpu/operations/arith/format.h"
#include "engine/cpu/operations/matrix/dot.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { ROWS = 16, COLUMNS = 16, DEEPEST = 32, TRIALS = 400 };

typedef struct Case {
    PtxType factors, sums;
    u32 depth;
    Summation summation;
} Case;

static u64 random_state;

static u32 below(u32 limit) { return (u32)(hash_mix(++random_state, 1) >> 20) % limit; }

// Numbers within `spread` binades below 2^top. With a spread of 1 they are all large and positive,
// which is where a sum could overflow.
static void fill(u64 *elements, u32 count, PtxType type, int top, u32 spread) {
    for (u32 i = 0; i < count; i++) {
        double fraction = spread == 1 ? 2 - below(1 << 18) * 0x1p-24 : 1 + below(1 << 24) * 0x1p-24;
        double sign = spread == 1 ? 1 : below(8) ? (below(2) ? 1 : -1) : below(2) ? 0.0 : -0.0;
        double value = sign * ldexp(fraction, top - (int)below(spread));
        elements[i] = format_round(type == PTX_TF32 ? PTX_F32 : type, value, ROUND_ZERO);
    }
}

static void test_against_plain(void **state) {
    const Case *chosen = *state;
    QuickMultiply *quick[2] = {quick_multiply_portable, quick_multiply_portable};
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2")) quick[1] = quick_multiply_avx2;
#endif
    Fragment factors = {.type = chosen->factors}, sums = {.type = chosen->sums};
    Product product = {ROWS,     COLUMNS, chosen->depth, &factors,
                       &factors, &sums,   &sums,         .summation = chosen->summation};
    u32 taken = 0;
    for (u32 trial = 0; trial < TRIALS; trial++) {
        u64 a[ROWS * DEEPEST], b[DEEPEST * COLUMNS], got[ROWS * COLUMNS], want[ROWS * COLUMNS];
        u32 spread = 1 + below(below(2) ? 3 : 24);
        int top = below(4) ? (int)below(12) - 8 : (int)below(120) - 60;
        product.negated = below(2);
        fill(a, ROWS * chosen->depth, factors.type, top, spread);
        fill(b, chosen->depth * COLUMNS, factors.type, top, spread);
        fill(want, ROWS * COLUMNS, sums.type, 2 * top + (int)below(30) - 15, spread);
        if (!below(8)) a[below(ROWS * chosen->depth)] = ABSENT_ELEMENT;
        if (!below(16)) b[below(chosen->depth * COLUMNS)] = format_nan(factors.type);
        memcpy(got, want, sizeof got);
        if (!quick[trial % 2](&product, a, b, COLUMNS, got, ROWS)) {
            assert_memory_equal(got, want, sizeof got);
            continue;
        }
        multiply_portable(&product, a, b, COLUMNS, want, ROWS);
        assert_memory_equal(got, want, sizeof got);
        taken++;
    }
    assert_in_range(taken, TRIALS / 2, TRIALS - 1);
}

#define TEST(name, ...)                                                                            \
    {                                                                                              \
        name, test_against_plain, NULL, NULL, &(Case) { __VA_ARGS__ }                              \
    }

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST("f16", PTX_F16, PTX_F32, 16, SUM_FUSED),
        TEST("f16 into f16", PTX_F16, PTX_F16, 16, SUM_FUSED),
        TEST("f16 in halves", PTX_F16, PTX_F32, 32, SUM_FUSED_HALVES),
        TEST("bf16", PTX_BF16, PTX_F32, 16, SUM_FUSED),
        TEST("tf32", PTX_TF32, PTX_F32, 8, SUM_FUSED),
        TEST("e4m3", PTX_E4M3, PTX_F32, 32, SUM_FUSED_FP8),
        TEST("e5m2 into f16", PTX_E5M2, PTX_F16, 32, SUM_FUSED_FP8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
