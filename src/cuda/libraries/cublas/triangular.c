// cuBLAS on triangular matrices, whether whole, banded or packed.
#include "cuda/libraries/cublas/cublas.h"

// How a call's A is to be taken.
typedef struct Triangular {
    Matrix matrix;
    int fill;
    Transposition use;
    int unit;
} Triangular;

static Status square(Triangular given, i64 n, Matrix *matrix) {
    *matrix = given.matrix;
    TRY(matrix_triangular(matrix, given.fill, given.unit));
    return matrix_shape(matrix, given.use, n, n);
}

static Status trsm(const Blas *blas, int side, i64 m, i64 n, const void *alpha, Triangular a,
                   Matrix b, i64 batch) {
    TRY(blas_check_side(side));
    TRY(matrix_shape(&b, AS_STORED, m, n));
    Routine routine = {
        {routine_solve, .batch = batch}, .b = b, .c = b, .use_a = a.use, .from_right = side};
    TRY(square(a, side ? n : m, &routine.a));
    return blas_submit(blas, &routine, blas_factors(b.type, alpha, NO_BETA));
}

static Status trmm(const Blas *blas, int side, i64 m, i64 n, const void *alpha, Triangular a,
                   Matrix b, Matrix c) {
    TRY(blas_check_side(side));
    TRY(matrix_shape(&b, AS_STORED, m, n));
    TRY(matrix_shape(&c, AS_STORED, m, n));
    Routine routine = {
        {b.address == c.address ? routine_product_in_place : routine_product, .batch = 1},
        .a = b,
        .b = b,
        .c = c};
    *(side ? &routine.use_b : &routine.use_a) = a.use;
    TRY(square(a, side ? n : m, side ? &routine.b : &routine.a));
    return blas_submit(blas, &routine, blas_factors(b.type, alpha, NO_BETA));
}

static Status on_vector(const Blas *blas, RoutineFunction *compute, i64 n, Triangular a, Matrix x) {
    Routine routine = {{compute, .batch = n > 0}, .alpha.value = 1, .b = x, .c = x, .use_a = a.use};
    TRY(square(a, n, &routine.a));
    TRY(blas_check_increments(x, x));
    return TASK_SUBMIT(&blas->session, &routine);
}

static Status repack(const Blas *blas, int fill, i64 n, Matrix from, Matrix to) {
    Routine routine = {{routine_sum, .batch = 1}, .alpha.value = 1};
    TRY(square((Triangular){.matrix = from, .fill = fill}, n, &routine.a));
    TRY(square((Triangular){.matrix = to, .fill = fill}, n, &routine.c));
    return TASK_SUBMIT(&blas->session, &routine);
}

// A call's operands, made from its parameters.
#define A(type) matrix_at("A", type, a, lda)
#define B(type) matrix_at("B", type, b, ldb)
#define AP(type) matrix_packed("AP", type, packed)
#define X(type) vector_at("x", type, x, n, incx)
#define TRIANGULAR(matrix) ((Triangular){matrix, fill, use, unit})
#define HOW int fill, Transposition use, int unit

#define TRSM(name, Int, type)                                                                      \
    BLAS_FUNCTION(name, trsm(blas, side, m, n, alpha, TRIANGULAR(A(type)), B(type), 1), int side,  \
                  HOW, Int m, Int n, const void *alpha, const void *a, Int lda, void *b, Int ldb)
#define TRSM_BATCHED(name, Int, type)                                                              \
    BLAS_FUNCTION(name,                                                                            \
                  trsm(blas, side, m, n, alpha, TRIANGULAR(matrix_indirect(A(type))),              \
                       matrix_indirect(B(type)), batch),                                           \
                  int side, HOW, Int m, Int n, const void *alpha, const void *a, Int lda,          \
                  const void *b, Int ldb, Int batch)
#define TRMM(name, Int, type)                                                                      \
    BLAS_FUNCTION(                                                                                 \
        name,                                                                                      \
        trmm(blas, side, m, n, alpha, TRIANGULAR(A(type)), B(type), matrix_at("C", type, c, ldc)), \
        int side, HOW, Int m, Int n, const void *alpha, const void *a, Int lda, const void *b,     \
        Int ldb, void *c, Int ldc)
#define WHOLE(name, Int, type, compute)                                                            \
    BLAS_FUNCTION(name, on_vector(blas, compute, n, TRIANGULAR(A(type)), X(type)), HOW, Int n,     \
                  const void *a, Int lda, void *x, Int incx)
#define BANDED(name, Int, type, compute)                                                           \
    BLAS_FUNCTION(name,                                                                            \
                  on_vector(blas, compute, n, TRIANGULAR(matrix_band(A(type), k, k)), X(type)),    \
                  HOW, Int n, Int k, const void *a, Int lda, void *x, Int incx)
#define PACKED(name, Int, type, compute)                                                           \
    BLAS_FUNCTION(name, on_vector(blas, compute, n, TRIANGULAR(AP(type)), X(type)), HOW, Int n,    \
                  const void *packed, void *x, Int incx)

#define ON_VECTORS(L, ending, type, compute)                                                       \
    BOTH_WIDTHS(WHOLE, L##tr##ending, type, compute)                                               \
    BOTH_WIDTHS(BANDED, L##tb##ending, type, compute)                                              \
    BOTH_WIDTHS(PACKED, L##tp##ending, type, compute)

#define FOR_ANY(L, l, type, real)                                                                  \
    BOTH_WIDTHS(TRSM, L##trsm_v2, type)                                                            \
    BOTH_WIDTHS(TRSM_BATCHED, L##trsmBatched, type)                                                \
    BOTH_WIDTHS(TRMM, L##trmm_v2, type)                                                            \
    ON_VECTORS(L, mv_v2, type, routine_product_in_place)                                           \
    ON_VECTORS(L, sv_v2, type, routine_solve)                                                      \
    BLAS_FUNCTION(L##tpttr, repack(blas, fill, n, AP(type), A(type)), int fill, int n,             \
                  const void *packed, void *a, int lda)                                            \
    BLAS_FUNCTION(L##trttp, repack(blas, fill, n, A(type), AP(type)), int fill, int n,             \
                  const void *a, int lda, void *packed)

REAL_PRECISIONS(FOR_ANY)
COMPLEX_PRECISIONS(FOR_ANY)
