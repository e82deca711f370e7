// cuBLAS on triangular, symmetric, banded and packed matrices, and its batched solvers.
#include "record.h"

#include <cublas_v2.h>

static const auto N = CUBLAS_OP_N, T = CUBLAS_OP_T, H = CUBLAS_OP_C;
static const auto LOWER = CUBLAS_FILL_MODE_LOWER, UPPER = CUBLAS_FILL_MODE_UPPER;
static const auto LEFT = CUBLAS_SIDE_LEFT, RIGHT = CUBLAS_SIDE_RIGHT;
static const auto UNIT = CUBLAS_DIAG_UNIT, ANY = CUBLAS_DIAG_NON_UNIT;
static const float two = 2, half_ = 0.5, zero = 0;
static const double real = 1.5, other = -0.5;
static const Z alpha = {1, 2}, beta = {0.5, -1};

static cublasHandle_t handle() {
    cublasHandle_t h;
    cublasCreate(&h);
    return h;
}

PART(triangular) {
    auto h = handle();
    auto a = numbers<float>(12, 1, 4), b = numbers<float>(9, 2), c = sevens<float>(9);
    auto za = numbers<Z>(9, 3, 3), zb = numbers<Z>(6, 4), zc = sevens<Z>(6);
    RUN(cublasStrsm(h, LEFT, LOWER, N, ANY, 3, 2, &two, a, 4, b, 3), b);
    RUN(cublasStrsm(h, RIGHT, UPPER, T, UNIT, 2, 3, &two, a, 4, b, 3), b);
    RUN(cublasStrsm(h, LEFT, UPPER, N, ANY, 3, 2, &zero, a, 4, b, 3), b);
    RUN(cublasZtrsm(h, LEFT, UPPER, H, ANY, 3, 2, &alpha, za, 3, zb, 3), zb);
    RUN(cublasZtrsm(h, RIGHT, LOWER, T, ANY, 2, 3, &alpha, za, 3, zb, 2), zb);
    RUN(cublasStrmm(h, LEFT, LOWER, T, ANY, 3, 2, &two, a, 4, b, 3, c, 3), c);
    RUN(cublasStrmm(h, RIGHT, UPPER, N, UNIT, 2, 3, &two, a, 4, b, 3, b, 3), b);
    RUN(cublasZtrmm(h, RIGHT, LOWER, H, ANY, 2, 3, &alpha, za, 3, zb, 2, zc, 2), zc);
    RUN(cublasStrsv(h, LOWER, T, ANY, 3, a, 4, b, 2), b);
    RUN(cublasStrmv(h, UPPER, N, UNIT, 3, a, 4, b, -2), b);
    RUN(cublasZtrsv(h, UPPER, H, UNIT, 3, za, 3, zb, -1), zb);
    RUN(cublasZtrmv(h, LOWER, H, ANY, 3, za, 3, zb, 2), zb);
    RUN(cublasStbmv(h, UPPER, T, ANY, 4, 1, a, 3, b, 1), b);
    RUN(cublasStbsv(h, LOWER, N, UNIT, 4, 2, a, 3, b, 1), b);
    RUN(cublasStpmv(h, LOWER, N, ANY, 4, a, b, 1), b);
    RUN(cublasStpsv(h, UPPER, T, UNIT, 4, a, b, 1), b);
    RUN(cublasStpttr(h, UPPER, 3, a, c, 3), c);
    RUN(cublasStrttp(h, LOWER, 3, a, 4, c), c);
    auto as = numbers<float>(12, 5, 2), bs = numbers<float>(12, 6);
    RUN(cublasStrsmBatched(h, RIGHT, UPPER, N, ANY, 3, 2, &two, members(as, 2), 2, members(bs, 2),
                           3, 2),
        bs);
    RUN(cublasStrsm_64(h, LEFT, LOWER, N, ANY, 3, 2, &two, a, 4, b, 3), b);
}

PART(symmetric) {
    auto h = handle();
    auto a = numbers<float>(12, 1), b = numbers<float>(9, 2), c = numbers<float>(9, 3);
    auto za = numbers<Z>(9, 3), zb = numbers<Z>(6, 4), zc = numbers<Z>(9, 5);
    RUN(cublasSsymm(h, LEFT, LOWER, 3, 2, &two, a, 4, b, 3, &half_, c, 3), c);
    RUN(cublasZsymm(h, RIGHT, UPPER, 2, 3, &alpha, za, 3, zb, 2, &beta, zc, 3), zc);
    RUN(cublasZhemm(h, LEFT, UPPER, 3, 2, &alpha, za, 3, zb, 3, &beta, zc, 3), zc);
    RUN(cublasSsyrk(h, UPPER, N, 3, 2, &two, a, 4, &half_, c, 3), c);
    RUN(cublasSsyrk(h, LOWER, H, 3, 2, &two, a, 4, &zero, c, 3), c);
    RUN(cublasZsyrk(h, LOWER, T, 3, 2, &alpha, za, 3, &beta, zc, 3), zc);
    RUN(cublasZherk(h, LOWER, H, 3, 2, &real, za, 3, &other, zc, 3), zc);
    RUN(cublasZherk(h, UPPER, N, 3, 2, &real, za, 3, &other, zc, 3), zc);
    RUN(cublasSsyr2k(h, LOWER, T, 3, 2, &two, a, 4, b, 3, &half_, c, 3), c);
    RUN(cublasZher2k(h, UPPER, N, 3, 2, &alpha, za, 3, zb, 3, &other, zc, 3), zc);
    RUN(cublasSsyrkx(h, UPPER, N, 3, 2, &two, a, 4, b, 3, &half_, c, 3), c);
    RUN(cublasZherkx(h, LOWER, H, 3, 2, &alpha, za, 3, zb, 2, &other, zc, 3), zc);
    RUN(cublasSsymv(h, UPPER, 3, &two, a, 4, b, 2, &half_, c, -1), c);
    RUN(cublasZhemv(h, LOWER, 3, &alpha, za, 3, zb, 1, &beta, zc, 1), zc);
    RUN(cublasSsbmv(h, LOWER, 4, 1, &two, a, 3, b, 1, &half_, c, 1), c);
    RUN(cublasZhbmv(h, UPPER, 4, 1, &alpha, za, 2, zb, 1, &beta, zc, 1), zc);
    RUN(cublasSspmv(h, UPPER, 4, &two, a, b, 1, &half_, c, 1), c);
    RUN(cublasZhpmv(h, LOWER, 3, &alpha, za, zb, 1, &beta, zc, 1), zc);
    RUN(cublasSsyr(h, LOWER, 3, &two, b, 2, c, 3), c);
    RUN(cublasZher(h, UPPER, 3, &real, zb, 1, zc, 3), zc);
    RUN(cublasSsyr2(h, UPPER, 3, &two, a, 1, b, -1, c, 3), c);
    RUN(cublasZher2(h, LOWER, 3, &alpha, za, 1, zb, 2, zc, 3), zc);
    RUN(cublasSspr(h, UPPER, 3, &two, b, 1, c), c);
    RUN(cublasZhpr(h, LOWER, 3, &real, zb, 1, zc), zc);
    RUN(cublasSspr2(h, LOWER, 3, &two, a, 1, b, 1, c), c);
    RUN(cublasZhpr2(h, UPPER, 3, &alpha, za, 1, zb, 1, zc), zc);
}

PART(general) {
    auto h = handle();
    auto a = numbers<float>(12, 1), b = numbers<float>(8, 2), c = numbers<float>(8, 3);
    auto za = numbers<Z>(6, 3), zb = numbers<Z>(6, 4), zc = numbers<Z>(6, 5);
    RUN(cublasSgbmv(h, N, 5, 3, 2, 1, &two, a, 4, b, 1, &half_, c, 1), c);
    RUN(cublasSgbmv(h, T, 2, 4, 0, 1, &two, a, 3, b, 1, &half_, c, 1), c);
    RUN(cublasZgeru(h, 2, 3, &alpha, za, 1, zb, 2, zc, 2), zc);
    RUN(cublasZgerc(h, 2, 3, &alpha, za, 1, zb, 2, zc, 2), zc);
    RUN(cublasSdgmm(h, LEFT, 2, 3, a, 4, b, 2, c, 2), c);
    RUN(cublasSdgmm(h, RIGHT, 2, 3, c, 2, b, -1, c, 2), c);
    RUN(cublasZdgmm(h, RIGHT, 2, 3, za, 2, zb, 0, zc, 2), zc);
    RUN(cublasSgemvBatched(h, T, 2, 3, &two, members(a, 2), 2, members(b, 2), 1, &half_,
                           members(c, 2), 1, 2),
        c);
    RUN(cublasSgemvStridedBatched(h, N, 2, 3, &two, a, 2, 6, b, 1, 0, &half_, c, 2, 4, 2), c);
    RUN(cublasZgemm3m(h, H, N, 2, 2, 3, &alpha, za, 3, zb, 3, &beta, zc, 2), zc);
    RUN(cublasZdrot(h, 3, za, 1, zb, 2, &real, &other), za, zb);
    RUN(cublasZrot(h, 3, za, 1, zb, 2, &real, &beta), za, zb);
}

PART(rotations) {
    auto h = handle();
    for (double first : {3.0, -5.0, 0.0}) {
        double a = first, b = first ? 4 : 0, c, s;
        RUN(cublasDrotg(h, &a, &b, &c, &s));
        printf("    %g %g %g %g\n", a, b, c, s);
    }
    auto cells = given<float>({-1, 2, 7, 7});
    cublasSetPointerMode(h, CUBLAS_POINTER_MODE_DEVICE);
    RUN(cublasSrotg(h, cells, cells + 1, cells + 2, cells + 3), cells);
}

PART(batched) {
    auto h = handle();
    auto a = numbers<float>(18, 7), b = numbers<float>(12, 2), c = sevens<float>(18),
         tau = sevens<float>(4);
    auto pivots = sevens<int>(6), infos = sevens<int>(2);
    auto as = members(a, 2), bs = members(b, 2), cs = members(c, 2);
    int info = 7;
    RUN(cublasSmatinvBatched(h, 3, as, 3, cs, 3, infos, 2), a, c, infos);
    RUN(cublasSgeqrfBatched(h, 3, 2, as, 3, members(tau, 2), &info, 2), a, tau);
    VALUE(info);
    RUN(cublasSgelsBatched(h, N, 3, 2, 2, as, 3, bs, 3, &info, infos, 2), a, b, infos);
    STEP(cublasSgetrfBatched(h, 3, as, 3, pivots, infos, 2), a, pivots, infos);
    RUN(cublasSgetrsBatched(h, N, 3, 2, as, 3, pivots, bs, 3, &info, 2), b);
    RUN(cublasSgetrsBatched(h, T, 3, 2, as, 3, pivots, bs, 3, &info, 2), b);
    RUN(cublasSgetriBatched(h, 3, as, 3, pivots, cs, 3, infos, 2), c, infos);
    auto z = numbers<Z>(9, 8, 3), zb = numbers<Z>(3, 9), zc = sevens<Z>(9);
    STEP(cublasZgetrfBatched(h, 3, members(z, 1), 3, nullptr, infos, 1), z, infos);
    RUN(cublasZgetrsBatched(h, H, 3, 1, members(z, 1), 3, nullptr, members(zb, 1), 3, &info, 1),
        zb);
    RUN(cublasZgetriBatched(h, 3, members(z, 1), 3, nullptr, members(zc, 1), 3, infos, 1), zc);
    auto singular = given<float>({1, 2, 2, 4, 0, 0, 1, 1});
    RUN(cublasSmatinvBatched(h, 2, members(singular, 2), 2, cs, 2, infos, 2), infos);
    STEP(cublasSgetrfBatched(h, 2, members(singular, 2), 2, pivots, infos, 2), infos);
    RUN(cublasSgetriBatched(h, 2, members(singular, 2), 2, pivots, cs, 2, infos, 2), infos);
}

PART(misuse) {
    auto h = handle();
    auto a = numbers<float>(16, 1, 4), b = numbers<float>(16, 2), c = numbers<float>(16, 3);
    auto z = numbers<Z>(9), zc = numbers<Z>(9);
    auto infos = sevens<int>(8);
    auto as = members(a, 1), bs = members(b, 1);
    int info = 7;
    RUN(cublasStrsm(h, LEFT, LOWER, N, ANY, 3, 2, &two, a, 2, b, 3));
    RUN(cublasStrsm(h, RIGHT, LOWER, N, ANY, 3, 2, &two, a, 2, b, 2));
    RUN(cublasStrsm(h, LEFT, CUBLAS_FILL_MODE_FULL, N, ANY, 3, 2, &two, a, 4, b, 3));
    RUN(cublasStrsm(h, (cublasSideMode_t)2, LOWER, N, ANY, 3, 2, &two, a, 4, b, 3));
    RUN(cublasStrsm(h, LEFT, LOWER, N, (cublasDiagType_t)2, 3, 2, &two, a, 4, b, 3));
    RUN(cublasStrsm(h, LEFT, LOWER, N, ANY, -1, 2, &two, a, 4, b, 3));
    RUN(cublasStrsm(h, LEFT, LOWER, N, ANY, 0, 2, &two, nullptr, 1, nullptr, 1));
    RUN(cublasStrsv(h, LOWER, N, ANY, 3, a, 4, b, 0));
    RUN(cublasSsymv(h, LOWER, 3, &two, a, 4, b, 0, &two, c, 1));
    RUN(cublasSsyr(h, LOWER, 3, &two, b, 0, c, 4));
    RUN(cublasSsyrk(h, LOWER, N, 3, 2, &two, a, 2, &two, c, 3));
    RUN(cublasZsyrk(h, LOWER, H, 3, 3, &alpha, z, 3, &beta, zc, 3), zc);
    RUN(cublasZherk(h, LOWER, T, 3, 3, &real, z, 3, &real, zc, 3), zc);
    RUN(cublasSgbmv(h, N, 3, 3, 1, 1, &two, a, 2, b, 1, &two, c, 1));
    RUN(cublasStbmv(h, LOWER, N, ANY, 3, -1, a, 2, b, 1));
    RUN(cublasSgetrfBatched(h, 3, as, 2, nullptr, infos, 1));
    RUN(cublasSgetrfBatched(h, 3, as, 4, nullptr, infos, -1));
    RUN(cublasSgetrsBatched(h, N, 3, 1, as, 4, nullptr, bs, 2, &info, 1));
    VALUE(info);
    RUN(cublasSgeqrfBatched(h, 3, 3, as, 2, bs, &info, 1));
    VALUE(info);
    RUN(cublasSgelsBatched(h, N, 2, 3, 1, as, 4, bs, 4, &info, infos, 1));
    RUN(cublasSgelsBatched(h, T, 3, 3, 1, as, 4, bs, 4, &info, infos, 1));
    RUN(cublasSmatinvBatched(h, 33, as, 33, bs, 33, infos, 1));
    RUN(cublasSgetrfBatched(h, 3, as, 4, nullptr, nullptr, 1));
}

PART(graphs) {
    auto h = handle();
    auto s = new_stream();
    auto a = numbers<float>(9, 1, 3), b = numbers<float>(3, 2), factor = given<float>({3});
    auto as = members(a, 1), bs = members(b, 1);
    auto infos = sevens<int>(1);
    int info;
    cublasSetStream(h, s);
    CAPTURE(s, cublasSgetrfBatched(h, 3, as, 3, nullptr, infos, 1), a);
    CAPTURE(s, cublasSgetrsBatched(h, N, 3, 1, as, 3, nullptr, bs, 3, &info, 1), b);
    cublasSetPointerMode(h, CUBLAS_POINTER_MODE_DEVICE);
    CAPTURE(s, cublasStrsm(h, LEFT, LOWER, N, ANY, 3, 1, factor, a, 3, b, 3), b);
}
