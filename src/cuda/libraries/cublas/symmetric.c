// cuBLAS on symmetric and Hermitian matrices, whether whole, banded or packed.
#include "cuda/libraries/cublas/cublas.h"

// The matrix of a call that has only one triangle in memory.
typedef struct Mirrored {
    Matrix matrix;
    Structure structure;
    int fill;
} Mirrored;

static Status square(Mirrored given, i64 n, Matrix *matrix) {
    *matrix = given.matrix;
    TRY(matrix_triangle(matrix, given.structure, given.fill));
    return matrix_shape(matrix, AS_STORED, n, n);
}

static Status symm(const Blas *blas, int side, i64 m, i64 n, BlasFactors factors, Mirrored a,
                   Matrix b, Matrix c) {
    Routine routine = {{routine_product, .batch = 1}, .a = b, .b = b, .c = c};
    TRY(blas_check_side(side));
    TRY(square(a, side ? n : m, side ? &routine.b : &routine.a));
    TRY(matrix_shape(side ? &routine.a : &routine.b, AS_STORED, m, n));
    TRY(matrix_shape(&routine.c, AS_STORED, m, n));
    return blas_submit(blas, &routine, factors);
}

static Status symv(const Blas *blas, i64 n, BlasFactors factors, Mirrored a, Matrix x, Matrix y) {
    Routine routine = {{routine_product, .batch = 1}, .b = x, .c = y};
    TRY(square(a, n, &routine.a));
    TRY(blas_check_increments(x, y));
    return blas_submit(blas, &routine, factors);
}

static Transposition mirror_of(Mirrored given) {
    return given.structure == MATRIX_HERMITIAN ? ADJOINT : TRANSPOSED;
}

// Adds x times the mirror image of y.
static Status syr(const Blas *blas, RoutineFunction *compute, i64 n, BlasFactors factors, Matrix x,
                  Matrix y, Mirrored a) {
    Routine routine = {
        {compute, .batch = 1}, .beta.value = 1, .a = x, .b = y, .use_b = mirror_of(a)};
    TRY(square(a, n, &routine.c));
    TRY(blas_check_increments(x, y));
    return blas_submit(blas, &routine, factors);
}

// The same for matrices, of which `use` says which is mirrored.
static Status syrk(const Blas *blas, RoutineFunction *compute, Transposition use, i64 n, i64 k,
                   BlasFactors factors, Matrix a, Matrix b, Mirrored c) {
    TRY(matrix_shape(&a, use, n, k));
    TRY(matrix_shape(&b, use, n, k));
    Routine routine = {{compute, .batch = 1}, .a = a, .b = b};
    *(use ? &routine.use_a : &routine.use_b) = mirror_of(c);
    TRY(square(c, n, &routine.c));
    return blas_submit(blas, &routine, factors);
}

// A call's operands, made from its parameters. `is` is their Structure.
#define A(type) matrix_at("A", type, a, lda)
#define B(type) matrix_at("B", type, b, ldb)
#define C(type) matrix_at("C", type, c, ldc)
#define AP(type) matrix_packed("AP", type, a)
#define X(type) vector_at("x", type, x, n, incx)
#define Y(type) vector_at("y", type, y, n, incy)
#define MIRRORED(matrix, is) ((Mirrored){matrix, is, fill})
#define FACTORS(type) blas_factors(type, alpha, beta)
// A factor that must keep a Hermitian matrix so is real.
#define KEEPING(type, is) (is == MATRIX_HERMITIAN ? element_real(type) : type)

#define SYMM(name, Int, type, is)                                                                  \
    BLAS_FUNCTION(name,                                                                            \
                  symm(blas, side, m, n, FACTORS(type), MIRRORED(A(type), is), B(type), C(type)),  \
                  int side, int fill, Int m, Int n, const void *alpha, const void *a, Int lda,     \
                  const void *b, Int ldb, const void *beta, void *c, Int ldc)
#define SYMV(name, Int, type, is)                                                                  \
    BLAS_FUNCTION(name, symv(blas, n, FACTORS(type), MIRRORED(A(type), is), X(type), Y(type)),     \
                  int fill, Int n, const void *alpha, const void *a, Int lda, const void *x,       \
                  Int incx, const void *beta, void *y, Int incy)
#define SBMV(name, Int, type, is)                                                                  \
    BLAS_FUNCTION(                                                                                 \
        name,                                                                                      \
        symv(blas, n, FACTORS(type), MIRRORED(matrix_band(A(type), k, k), is), X(type), Y(type)),  \
        int fill, Int n, Int k, const void *alpha, const void *a, Int lda, const void *x,          \
        Int incx, const void *beta, void *y, Int incy)
#define SPMV(name, Int, type, is)                                                                  \
    BLAS_FUNCTION(name, symv(blas, n, FACTORS(type), MIRRORED(AP(type), is), X(type), Y(type)),    \
                  int fill, Int n, const void *alpha, const void *a, const void *x, Int incx,      \
                  const void *beta, void *y, Int incy)

#define RANK_1(type, is, a)                                                                        \
    syr(blas, routine_product, n, blas_factors(KEEPING(type, is), alpha, NO_BETA), X(type),        \
        X(type), MIRRORED(a, is))
#define RANK_2(type, is, a)                                                                        \
    syr(blas, routine_two_products, n, blas_factors(type, alpha, NO_BETA), X(type), Y(type),       \
        MIRRORED(a, is))
#define SYR(name, Int, type, is)                                                                   \
    BLAS_FUNCTION(name, RANK_1(type, is, A(type)), int fill, Int n, const void *alpha,             \
                  const void *x, Int incx, void *a, Int lda)
#define SPR(name, Int, type, is)                                                                   \
    BLAS_FUNCTION(name, RANK_1(type, is, AP(type)), int fill, Int n, const void *alpha,            \
                  const void *x, Int incx, void *a)
#define SYR2(name, Int, type, is)                                                                  \
    BLAS_FUNCTION(name, RANK_2(type, is, A(type)), int fill, Int n, const void *alpha,             \
                  const void *x, Int incx, const void *y, Int incy, void *a, Int lda)
#define SPR2(name, Int, type, is)                                                                  \
    BLAS_FUNCTION(name, RANK_2(type, is, AP(type)), int fill, Int n, const void *alpha,            \
                  const void *x, Int incx, const void *y, Int incy, void *a)

#define SYRK(name, Int, type, is)                                                                  \
    BLAS_FUNCTION(name,                                                                            \
                  syrk(blas, routine_product, use, n, k, FACTORS(KEEPING(type, is)), A(type),      \
                       A(type), MIRRORED(C(type), is)),                                            \
                  int fill, Transposition use, Int n, Int k, const void *alpha, const void *a,     \
                  Int lda, const void *beta, void *c, Int ldc)
#define SYR2K(name, Int, type, is, compute)                                                        \
    BLAS_FUNCTION(name,                                                                            \
                  syrk(blas, compute, use, n, k,                                                   \
                       (BlasFactors){type, alpha, beta, KEEPING(type, is)}, A(type), B(type),      \
                       MIRRORED(C(type), is)),                                                     \
                  int fill, Transposition use, Int n, Int k, const void *alpha, const void *a,     \
                  Int lda, const void *b, Int ldb, const void *beta, void *c, Int ldc)

// `start` is how the names begin, such as Ssy or Zhe.
#define WHOLE(start, type, is)                                                                     \
    BOTH_WIDTHS(SYMM, start##mm_v2, type, is)                                                      \
    BOTH_WIDTHS(SYMV, start##mv_v2, type, is)                                                      \
    BOTH_WIDTHS(SYR, start##r_v2, type, is)                                                        \
    BOTH_WIDTHS(SYR2, start##r2_v2, type, is)                                                      \
    BOTH_WIDTHS(SYRK, start##rk_v2, type, is)                                                      \
    BOTH_WIDTHS(SYR2K, start##r2k_v2, type, is, routine_two_products)                              \
    BOTH_WIDTHS(SYR2K, start##rkx, type, is, routine_product)
#define COMPACT(start, type, is)                                                                   \
    BOTH_WIDTHS(SBMV, start##bmv_v2, type, is)                                                     \
    BOTH_WIDTHS(SPMV, start##pmv_v2, type, is)                                                     \
    BOTH_WIDTHS(SPR, start##pr_v2, type, is)                                                       \
    BOTH_WIDTHS(SPR2, start##pr2_v2, type, is)

#define FOR_REAL(L, l, type, real)                                                                 \
    WHOLE(L##sy, type, MATRIX_SYMMETRIC) COMPACT(L##s, type, MATRIX_SYMMETRIC)
#define FOR_COMPLEX(L, l, type, real)                                                              \
    WHOLE(L##sy, type, MATRIX_SYMMETRIC)                                                           \
    WHOLE(L##he, type, MATRIX_HERMITIAN) COMPACT(L##h, type, MATRIX_HERMITIAN)

REAL_PRECISIONS(FOR_REAL)
COMPLEX_PRECISIONS(FOR_COMPLEX)
