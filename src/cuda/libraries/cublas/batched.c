// cuBLAS's solvers for batches of small matrices.
#include "cuda/libraries/cublas/cublas.h"
#include "cuda/libraries/dense/factor.h"

// Some calls also tell the host, through `info`, which of their arguments is wrong. These give each
// check that argument's position, as LAPACK numbers them.
#define ARGUMENT(position, check)                                                                  \
    do {                                                                                           \
        *info = -(position);                                                                       \
        TRY(check);                                                                                \
        *info = 0;                                                                                 \
    } while (0)

static Status getrf(const Blas *blas, int n, Matrix a, int *pivots, int *infos, int batch) {
    Factoring f = {{factor_lu, .batch = batch},
                   .a = a,
                   .list = pivots_at(ELEMENT_I32, pivots, n),
                   .info = info_at(infos)};
    TRY(matrix_shape(&f.a, AS_STORED, n, n));
    return TASK_SUBMIT(&blas->session, &f);
}

static Status getrs(const Blas *blas, Transposition use, int n, int columns, Matrix a,
                    const int *pivots, Matrix b, int *info, int batch) {
    Factoring f = {{factor_lu_solve, .batch = batch},
                   .a = a,
                   .b = b,
                   .list = pivots_at(ELEMENT_I32, pivots, n),
                   .use = use};
    TRY(session_check_host("info", info));
    ARGUMENT((unsigned)use > ADJOINT ? 1 : n < 0 ? 2 : 5, matrix_shape(&f.a, use, n, n));
    ARGUMENT(columns < 0 ? 3 : 8, matrix_shape(&f.b, AS_STORED, n, columns));
    return TASK_SUBMIT(&blas->session, &f);
}

static Status invert(const Blas *blas, RoutineFunction *compute, int n, Matrix a, const int *pivots,
                     Matrix c, int *infos, int batch) {
    enum { LARGEST_AT_ONCE = 32 };
    Factoring f = {{compute, .batch = batch},
                   .a = a,
                   .b = c,
                   .list = pivots_at(ELEMENT_I32, pivots, n),
                   .info = info_at(infos)};
    TRY(matrix_shape(&f.a, AS_STORED, n, n));
    TRY(matrix_shape(&f.b, AS_STORED, n, n));
    REQUIRE(compute != factor_invert || n <= LARGEST_AT_ONCE,
            "it takes at most %d rows; use getrfBatched and getriBatched", LARGEST_AT_ONCE);
    return TASK_SUBMIT(&blas->session, &f);
}

static Status geqrf(const Blas *blas, int m, int n, Matrix a, const void *tau, int *info,
                    int batch) {
    Factoring f = {{factor_qr, .batch = batch},
                   .a = a,
                   .list = matrix_indirect(vector_at("Tau", a.type, tau, MIN(m, n), 1))};
    TRY(session_check_host("info", info));
    ARGUMENT(m < 0 ? 1 : n < 0 ? 2 : 4, matrix_shape(&f.a, AS_STORED, m, n));
    return TASK_SUBMIT(&blas->session, &f);
}

static Status gels(const Blas *blas, Transposition use, int m, int n, int columns, Matrix a,
                   Matrix c, int *info, int *infos, int batch) {
    Factoring f = {{factor_least_squares, .batch = batch}, .a = a, .b = c, .info = info_at(infos)};
    TRY(session_check_host("info", info));
    ARGUMENT(m < 0 ? 2 : n < 0 ? 3 : 6, matrix_shape(&f.a, AS_STORED, m, n));
    ARGUMENT(columns < 0 ? 4 : 8, matrix_shape(&f.b, AS_STORED, m, columns));
    if (use || m < n)
        return call_misuse(STATUS_NOT_SUPPORTED,
                           "A may be neither transposed nor have fewer rows than columns");
    return TASK_SUBMIT(&blas->session, &f);
}

#define A(type) matrix_indirect(matrix_at("A", type, a, lda))
#define B(name, type) matrix_indirect(matrix_at(name, type, b, ldb))

#define FOR_ANY(L, l, type, real)                                                                  \
    BLAS_FUNCTION(L##getrfBatched, getrf(blas, n, A(type), pivots, infos, batch), int n,           \
                  const void *a, int lda, int *pivots, int *infos, int batch)                      \
    BLAS_FUNCTION(L##getrsBatched,                                                                 \
                  getrs(blas, use, n, columns, A(type), pivots, B("B", type), info, batch),        \
                  Transposition use, int n, int columns, const void *a, int lda,                   \
                  const int *pivots, const void *b, int ldb, int *info, int batch)                 \
    BLAS_FUNCTION(L##getriBatched,                                                                 \
                  invert(blas, factor_lu_invert, n, A(type), pivots, B("C", type), infos, batch),  \
                  int n, const void *a, int lda, const int *pivots, const void *b, int ldb,        \
                  int *infos, int batch)                                                           \
    BLAS_FUNCTION(L##matinvBatched,                                                                \
                  invert(blas, factor_invert, n, A(type), NULL, B("Ainv", type), infos, batch),    \
                  int n, const void *a, int lda, const void *b, int ldb, int *infos, int batch)    \
    BLAS_FUNCTION(L##geqrfBatched, geqrf(blas, m, n, A(type), tau, info, batch), int m, int n,     \
                  const void *a, int lda, const void *tau, int *info, int batch)                   \
    BLAS_FUNCTION(L##gelsBatched,                                                                  \
                  gels(blas, use, m, n, columns, A(type), B("C", type), info, infos, batch),       \
                  Transposition use, int m, int n, int columns, const void *a, int lda,            \
                  const void *b, int ldb, int *info, int *infos, int batch)

REAL_PRECISIONS(FOR_ANY)
COMPLEX_PRECISIONS(FOR_ANY)
