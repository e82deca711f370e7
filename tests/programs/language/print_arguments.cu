// printf's conversions against what a kernel passes.
// also: -G
#include "scenario.h"

enum Mistake {
    NONE,
    NARROW,
    LAST_NARROW,
    WIDE,
    FLOAT_AS_INT,
    INT_AS_FLOAT,
    LONG_AS_FLOAT,
    FEW,
    BARE
};

__global__ void show(Mistake mistake, size_t size, int count, float ratio) {
    // expect narrow: argument-mismatch error
    if (mistake == NARROW) printf("%d of %d\n", size, count);
    // expect last: argument-mismatch warning
    if (mistake == LAST_NARROW) printf("%d %u\n", count, size);
    // expect wide: argument-mismatch "%5lu"
    if (mistake == WIDE) printf("%5lu\n", count);
    // expect float_as_int: argument-mismatch error
    if (mistake == FLOAT_AS_INT) printf("%d\n", ratio);
    // expect int_as_float: argument-mismatch
    if (mistake == INT_AS_FLOAT) printf("%f %s\n", count, "x");
    if (mistake == LONG_AS_FLOAT) printf("%g\n", size); // expect long_as_float: argument-mismatch
    // expect few: argument-mismatch "no argument for %s"
    if (mistake == FEW) printf("%d %d %s\n", count, count + 1);
    if (mistake == BARE) printf("100% done\n"); // expect bare: argument-mismatch
}

void shown(Mistake mistake, bool fixed) {
    show<<<1, 2>>>(fixed ? NONE : mistake, 7, 3, 0.5f);
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
}

// prints: 7 of 0
BUG(narrow) { shown(NARROW, fixed); }
BUG(last) { shown(LAST_NARROW, fixed); }
BUG(wide) { shown(WIDE, fixed); }
// says: a floating-point number for %d
BUG(float_as_int) { shown(FLOAT_AS_INT, fixed); }
BUG(int_as_float) { shown(INT_AS_FLOAT, fixed); }
BUG(long_as_float) { shown(LONG_AS_FLOAT, fixed); }
BUG(few) { shown(FEW, fixed); }
BUG(bare) { shown(BARE, fixed); }

__global__ void fitting(const int2 *pairs, const double *reals, int which) {
    char text[4] = {'a', char('a' + which), 0};
    int2 pair = pairs[0];
    printf("%d %d %d %d\n", 1, 2, pair.x, pair.y);
    printf("%c %hd %s %lld %u%%\n", text[which], short(which), text, 1LL << 40, which);
    printf("%f %g %e %f\n", reals[0], 2.5, which ? reals[0] : reals[1], exp(reals[1]));
    printf("%llx %p\n", __double_as_longlong(reals[0] * 2), pairs);
    printf("%*d %.*f\n", 4, which, 2, 0.25f, "unused");
    printf(which ? "%d\n" : "%d %f\n", which, 1.5);
    if (pair.x > which)
        printf("%d %lld\n", pair.x, (long long)which);
    else
        printf("%f %lld\n", reals[1], (long long)which);
}

// prints: 1 2 3 4
OK(fitting) {
    for (int which : {0, 1})
        fitting<<<1, 1>>>(filled(1, int2{3, 4}), uploaded<double>({1, 2}), which);
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
}
