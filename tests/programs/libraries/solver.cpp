// cuSOLVER's dense factorisations, eigenvalues and singular values.
#include "record.h"

#include <cusolverDn.h>

static const auto N = CUBLAS_OP_N, T = CUBLAS_OP_T, H = CUBLAS_OP_C;
static const auto LOWER = CUBLAS_FILL_MODE_LOWER, UPPER = CUBLAS_FILL_MODE_UPPER;
static const auto VECTORS = CUSOLVER_EIG_MODE_VECTOR, VALUES = CUSOLVER_EIG_MODE_NOVECTOR;
static const auto D = CUDA_R_64F;
enum { ROOM = 1 << 20 };
static char on_host[ROOM];

// What each part starts with. The workspace is large enough for all.
#define START                                                                                      \
    cusolverDnHandle_t h;                                                                          \
    cusolverDnParams_t params;                                                                     \
    cusolverDnCreate(&h), cusolverDnCreateParams(&params);                                         \
    auto info = sevens<int>(1);                                                                    \
    auto *work = (double *)scratch(ROOM * sizeof(Z));                                              \
    [[maybe_unused]] Z *zwork = (Z *)work

PART(factors) {
    START;
    auto a = numbers<double>(12, 1, 4), g = numbers<double>(12, 7), b = numbers<double>(6, 2),
         tau = sevens<double>(2);
    auto z = numbers<Z>(9, 3, 3), zb = numbers<Z>(3, 4), ztau = sevens<Z>(2);
    auto pivots = sevens<int>(3);
    STEP(cusolverDnDpotrf(h, LOWER, 3, a, 4, work, ROOM, info), a, info);
    RUN(cusolverDnDpotrs(h, LOWER, 3, 2, a, 4, b, 3, info), b, info);
    RUN(cusolverDnDpotri(h, LOWER, 3, a, 4, work, ROOM, info), a, info);
    STEP(cusolverDnZpotrf(h, UPPER, 3, z, 3, zwork, ROOM, info), z);
    RUN(cusolverDnZpotrs(h, UPPER, 3, 1, z, 3, zb, 3, info), zb, z);
    RUN(cusolverDnDpotrf(h, UPPER, 3, g, 4, work, ROOM, info), info, spoiled(g));
    RUN(cusolverDnDgetrf(h, 3, 2, g, 4, work, pivots, info), g, pivots, info);
    RUN(cusolverDnDgetrf(h, 3, 3, a, 4, work, nullptr, info), a);
    STEP(cusolverDnDgetrf(h, 3, 3, g, 4, work, pivots, info), g, pivots);
    RUN(cusolverDnDgetrs(h, T, 3, 2, g, 4, pivots, b, 3, info), b, g);
    STEP(cusolverDnDgeqrf(h, 3, 2, g, 4, tau, work, ROOM, info), g, tau, info);
    RUN(cusolverDnDormqr(h, CUBLAS_SIDE_LEFT, T, 3, 2, 2, g, 4, tau, b, 3, work, ROOM, info), b);
    RUN(cusolverDnDormqr(h, CUBLAS_SIDE_RIGHT, N, 2, 3, 2, g, 4, tau, b, 2, work, ROOM, info), b);
    RUN(cusolverDnDorgqr(h, 3, 3, 2, g, 4, tau, work, ROOM, info), g);
    RUN(cusolverDnDgeqrf(h, 2, 2, g, 4, tau, work, ROOM, info), g, tau);
    STEP(cusolverDnZgeqrf(h, 3, 2, z, 3, ztau, zwork, ROOM, info), z, ztau);
    RUN(cusolverDnZunmqr(h, CUBLAS_SIDE_LEFT, H, 3, 1, 2, z, 3, ztau, zb, 3, zwork, ROOM, info),
        zb);
    RUN(cusolverDnZungqr(h, 3, 2, 2, z, 3, ztau, zwork, ROOM, info), z);
    auto two = given<float>({4, 1, 9, 3, 5, -1, 9, 2}), right = numbers<float>(4, 5);
    auto infos = sevens<int>(2);
    STEP(cusolverDnSpotrfBatched(h, LOWER, 2, members(two, 2), 2, infos, 2), two, infos);
    RUN(cusolverDnSpotrsBatched(h, LOWER, 2, 1, members(two, 2), 2, members(right, 2), 2, info, 2),
        right, info);

    auto long_pivots = sevens<int64_t>(3);
    STEP(cusolverDnXpotrf(h, params, UPPER, 3, D, a, 4, D, work, ROOM, on_host, ROOM, info), a);
    RUN(cusolverDnXpotrs(h, params, UPPER, 3, 2, D, a, 4, D, b, 3, info), b, a);
    STEP(
        cusolverDnXgetrf(h, params, 3, 3, D, g, 4, long_pivots, D, work, ROOM, on_host, ROOM, info),
        g, long_pivots);
    RUN(cusolverDnXgetrs(h, params, N, 3, 2, D, g, 4, long_pivots, D, b, 3, info), b, g);
    RUN(cusolverDnXgeqrf(h, params, 3, 2, D, g, 4, D, tau, D, work, ROOM, on_host, ROOM, info), g,
        tau);
    RUN(cusolverDnXtrtri(h, LOWER, CUBLAS_DIAG_NON_UNIT, 3, D, a, 4, work, ROOM, on_host, ROOM,
                         info),
        a, info);
}

PART(spectra) {
    START;
    syevjInfo_t jacobi;
    gesvdjInfo_t svd;
    cusolverDnCreateSyevjInfo(&jacobi), cusolverDnCreateGesvdjInfo(&svd);
    auto a = numbers<double>(9, 1, 3), b = numbers<double>(9, 5, 3), w = sevens<double>(4),
         u = sevens<double>(9), v = sevens<double>(9);
    auto z = numbers<Z>(9, 3, 3), zu = sevens<Z>(9), zv = sevens<Z>(4);
    auto infos = sevens<int>(2);
    RUN(cusolverDnDsyevd(h, VECTORS, LOWER, 3, a, 3, w, work, ROOM, info), w, magnitudes(a), info);
    RUN(cusolverDnDsyevd(h, VALUES, UPPER, 3, a, 3, w, work, ROOM, info), w, spoiled(a));
    RUN(cusolverDnZheevd(h, VECTORS, UPPER, 3, z, 3, w, zwork, ROOM, info), w, magnitudes(z));
    RUN(cusolverDnDsyevj(h, VECTORS, UPPER, 3, a, 3, w, work, ROOM, info, jacobi), w,
        magnitudes(a));
    RUN(cusolverDnDsyevjBatched(h, VECTORS, LOWER, 2, a, 2, w, work, ROOM, infos, jacobi, 2), w,
        magnitudes(a), infos);
    RUN(cusolverDnDsygvd(h, CUSOLVER_EIG_TYPE_1, VECTORS, LOWER, 3, a, 3, b, 3, w, work, ROOM,
                         info),
        w, magnitudes(a), b);
    RUN(cusolverDnXsyevd(h, params, VECTORS, LOWER, 3, D, a, 3, D, w, D, work, ROOM, on_host, ROOM,
                         info),
        w, magnitudes(a));
    RUN(cusolverDnXsyevBatched(h, params, VALUES, LOWER, 2, D, a, 2, D, w, D, work, ROOM * 16,
                               on_host, ROOM, infos, 2),
        w, spoiled(a));
    RUN(cusolverDnDgesvd(h, 'A', 'A', 3, 2, a, 3, w, u, 3, v, 2, work, ROOM, nullptr, info), w,
        magnitudes(u), magnitudes(v), info, spoiled(a));
    RUN(cusolverDnDgesvd(h, 'S', 'N', 3, 2, a, 3, w, u, 3, nullptr, 2, work, ROOM, nullptr, info),
        w, magnitudes(u), spoiled(a));
    RUN(cusolverDnDgesvd(h, 'O', 'S', 3, 2, a, 3, w, nullptr, 3, v, 2, work, ROOM, nullptr, info),
        magnitudes(a), magnitudes(v));
    RUN(cusolverDnZgesvd(h, 'S', 'S', 3, 2, z, 3, w, zu, 3, zv, 2, zwork, ROOM, nullptr, info), w,
        magnitudes(zu), magnitudes(zv), spoiled(z));
    RUN(cusolverDnXgesvd(h, params, 'N', 'A', 3, 3, D, a, 3, D, w, D, u, 3, D, v, 3, D, work, ROOM,
                         on_host, ROOM, info),
        w, magnitudes(v), spoiled(a));
    RUN(cusolverDnDgesvdj(h, VECTORS, 0, 2, 3, a, 3, w, u, 2, v, 3, work, ROOM, info, svd), w,
        magnitudes(u), magnitudes(v), spoiled(a));
    RUN(cusolverDnDgesvdj(h, VECTORS, 1, 2, 3, a, 3, w, u, 2, v, 3, work, ROOM, info, svd), w,
        magnitudes(u), magnitudes(v), spoiled(a));
    RUN(cusolverDnDgesvdjBatched(h, VECTORS, 2, 2, a, 2, w, u, 2, v, 2, work, ROOM, infos, svd, 2),
        w, magnitudes(u), magnitudes(v), infos, spoiled(a));
}

PART(chosen_and_general_eigenvalues) {
    START;
    const auto W = CUDA_C_64F;
    auto a = numbers<double>(9, 1, 3), w = sevens<double>(3), v = sevens<double>(4);
    auto turn = given<double>({1, 2, -2, 1});
    auto zw = sevens<Z>(2), zv = sevens<Z>(4), z = given<Z>({1, 1, 0, 0, 2, 0, 3, 0});
    int found = 7;
    for (auto range : {CUSOLVER_EIG_RANGE_I, CUSOLVER_EIG_RANGE_V}) {
        STEP(cusolverDnDsyevdx(h, VECTORS, range, LOWER, 3, a, 3, 6, 9, 2, 3, &found, w, work, ROOM,
                               info),
             info);
        VALUE(found);
        printf("    %g %g\n", w.now()[found - 1], fabs(a.now()[1]));
        a.restore();
    }
    RUN(cusolverDnXgeev(h, params, VALUES, VECTORS, 2, D, turn, 2, W, zw, D, nullptr, 2, D, v, 2, D,
                        work, ROOM * 16, on_host, ROOM, info),
        zw, info, spoiled(turn));
    RUN(cusolverDnXgeev(h, params, VALUES, VALUES, 2, D, turn, 2, D, v, D, nullptr, 2, D, nullptr,
                        2, D, work, ROOM * 16, on_host, ROOM, info),
        v, spoiled(turn));
    RUN(cusolverDnXgeev(h, params, VALUES, VECTORS, 2, W, z, 2, W, zw, W, nullptr, 2, W, zv, 2, W,
                        work, ROOM * 16, on_host, ROOM, info),
        zw, magnitudes(zv));
}

PART(sizes) {
    START;
    int size;
    RUN(cusolverDnDpotrf_bufferSize(h, LOWER, 3, nullptr, 3, &size));
    RUN(cusolverDnDpotrf_bufferSize(h, LOWER, 3, work, 2, &size));
    RUN(cusolverDnDgesvd_bufferSize(h, 2, 3, &size));
}

PART(misuse) {
    START;
    auto a = numbers<double>(16, 1, 4), b = numbers<double>(16, 2), w = sevens<double>(4);
    RUN(cusolverDnDpotrf(h, LOWER, 3, a, 2, work, ROOM, info));
    RUN(cusolverDnDpotrf(h, CUBLAS_FILL_MODE_FULL, 3, a, 4, work, ROOM, info));
    RUN(cusolverDnDpotrf(h, LOWER, -1, a, 4, work, ROOM, info));
    RUN(cusolverDnDpotrf(h, LOWER, 0, a, 1, work, ROOM, info), info);
    RUN(cusolverDnDpotrf(h, LOWER, 3, a, 4, work, 0, info));
    RUN(cusolverDnDgeqrf(h, 3, 3, a, 4, w, work, 0, info));
    RUN(cusolverDnDsyevd(h, VECTORS, LOWER, 3, a, 4, w, work, 1, info));
    RUN(cusolverDnDgetrs(h, N, 3, 1, a, 4, nullptr, b, 2, info));
    RUN(cusolverDnDorgqr(h, 2, 3, 2, a, 4, w, work, ROOM, info));
    RUN(cusolverDnDgesvd(h, 'N', 'N', 2, 3, a, 4, w, b, 4, b, 4, work, ROOM, nullptr, info));
    RUN(cusolverDnDgesvd(h, 'O', 'O', 3, 3, a, 4, w, b, 4, b, 4, work, ROOM, nullptr, info));
    RUN(cusolverDnDgesvd(h, 'N', 'N', 3, 3, a, 4, w, nullptr, 1, nullptr, 1, work, ROOM, nullptr,
                         info));
    RUN(cusolverDnDpotrsBatched(h, LOWER, 2, 2, members(a, 1), 4, members(b, 1), 4, info, 1));
    RUN(cusolverDnXpotrf(h, params, LOWER, 3, D, a, 4, CUDA_R_32F, work, ROOM, on_host, ROOM,
                         info));
    RUN(cusolverDnXpotrf(h, nullptr, LOWER, 3, D, a, 4, D, work, ROOM, on_host, ROOM, info));

    RUN(cusolverDnDgetrs(h, N, 3, 1, a, 4, nullptr, b, 4, nullptr));
    RUN(cusolverDnDpotrs(h, LOWER, 3, 1, a, 4, b, 4, nullptr));
    RUN(cusolverDnDgeqrf(h, 3, 3, a, 4, w, work, ROOM, nullptr));
    RUN(cusolverDnDpotrf(h, LOWER, 3, a, 4, work, ROOM, nullptr));
}

PART(graphs) {
    START;
    auto a = numbers<double>(9, 1, 3), b = numbers<double>(9, 2), w = sevens<double>(3);
    auto pivots = sevens<int>(3);
    auto s = new_stream();
    cusolverDnSetStream(h, s);
    CAPTURE(s, cusolverDnDpotrf(h, LOWER, 3, a, 3, work, ROOM, info), a);
    CAPTURE(s, cusolverDnDpotrs(h, LOWER, 3, 1, a, 3, b, 3, info), b);
    CAPTURE(s, cusolverDnDgetrf(h, 3, 3, a, 3, work, pivots, info), a);
    CAPTURE(s, cusolverDnDgeqrf(h, 3, 2, a, 3, w, work, ROOM, info), a);
    syevjInfo_t jacobi;
    gesvdjInfo_t svd;
    cusolverDnCreateSyevjInfo(&jacobi), cusolverDnCreateGesvdjInfo(&svd);
    a.restore();
    CAPTURE(s, cusolverDnDsyevjBatched(h, VALUES, LOWER, 3, a, 3, w, work, ROOM, info, jacobi, 1));
    CAPTURE(s, cusolverDnDgesvdjBatched(h, VALUES, 3, 3, a, 3, w, b, 3, b, 3, work, ROOM, info, svd,
                                        1));
    CAPTURE(s, cusolverDnDsyevj(h, VALUES, LOWER, 3, a, 3, w, work, ROOM, info, jacobi));
    CAPTURE(s, cusolverDnDgesvdj(h, VALUES, 0, 3, 3, a, 3, w, b, 3, b, 3, work, ROOM, info, svd));
    CAPTURE(s, cusolverDnDsyevd(h, VALUES, LOWER, 3, a, 3, w, work, ROOM, info));
    CAPTURE(s, cusolverDnDgesvd(h, 'N', 'N', 3, 3, a, 3, w, b, 3, b, 3, work, ROOM, nullptr, info));
}
