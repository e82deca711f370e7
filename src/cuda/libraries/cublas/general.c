// cuBLAS on general matrices: gemv, ger, geam, dgmm, and gemm in its plain, batched and
// mixed-precision forms.
#include "cuda/libraries/cublas/cublas.h"

typedef struct Gemm {
    Transposition use_a, use_b;
    i64 m, n, k, batch;
} Gemm;

static Routine routine_of(RoutineFunction *compute, Gemm size, Matrix a, Matrix b, Matrix c) {
    return (Routine){{compute, .batch = size.batch},
                     .a = a,
                     .b = b,
                     .c = c,
                     .use_a = size.use_a,
                     .use_b = size.use_b};
}

static Status gemm(const Blas *blas, Gemm size, BlasFactors factors, Matrix a, Matrix b, Matrix c) {
    TRY(matrix_shape(&a, size.use_a, size.m, size.k));
    TRY(matrix_shape(&b, size.use_b, size.k, size.n));
    TRY(matrix_shape(&c, AS_STORED, size.m, size.n));
    REQUIRE(size.batch >= 0, "its batch count is %ld", size.batch);
    Routine routine = routine_of(routine_product, size, a, b, c);
    routine.task.workspace = blas->workspace;
    return blas_submit(blas, &routine, factors);
}

// `size` has the rows and columns of A as it is stored. The vectors get their lengths here.
static Status gemv(const Blas *blas, Gemm size, BlasFactors factors, Matrix a, Matrix x, Matrix y) {
    x.rows = size.use_a ? size.m : size.n;
    y.rows = size.use_a ? size.n : size.m;
    TRY(matrix_shape(&a, size.use_a, y.rows, x.rows));
    if (!x.rows) return STATUS_OK;
    Routine routine = routine_of(routine_product, size, a, x, y);
    return blas_submit(blas, &routine, factors);
}

static Status ger(const Blas *blas, Gemm size, const void *alpha, Matrix x, Matrix y, Matrix a) {
    TRY(matrix_shape(&a, AS_STORED, size.m, size.n));
    Routine routine = routine_of(routine_product, size, x, y, a);
    routine.beta.value = 1;
    return blas_submit(blas, &routine, blas_factors(a.type, alpha, NO_BETA));
}

static Status check_in_place(const Matrix *input, Transposition use, const Matrix *c) {
    REQUIRE(!c->address || input->address != c->address ||
                (use == AS_STORED && input->step == c->step),
            "C may be %s itself only if %s is not transposed and has C's leading dimension",
            input->name, input->name);
    return STATUS_OK;
}

static Status geam(const Blas *blas, Gemm size, BlasFactors factors, Matrix a, Matrix b, Matrix c) {
    TRY(matrix_shape(&a, size.use_a, size.m, size.n));
    TRY(matrix_shape(&b, size.use_b, size.m, size.n));
    TRY(matrix_shape(&c, AS_STORED, size.m, size.n));
    TRY(check_in_place(&a, size.use_a, &c));
    TRY(check_in_place(&b, size.use_b, &c));
    Routine routine = routine_of(routine_sum, size, a, b, c);
    return blas_submit(blas, &routine, factors);
}

static Status dgmm(const Blas *blas, int side, i64 m, i64 n, Matrix a, Matrix x, Matrix c) {
    TRY(blas_check_side(side));
    TRY(matrix_shape(&a, AS_STORED, m, n));
    TRY(matrix_shape(&c, AS_STORED, m, n));
    TRY(check_in_place(&a, AS_STORED, &c));
    x.rows = side ? n : m;
    Routine routine = {
        {routine_diagonal, .batch = m && n}, .a = a, .b = x, .c = c, .from_right = side};
    return TASK_SUBMIT(&blas->session, &routine);
}

bool blas_arithmetic(int compute, Element *type) {
    switch (compute) {
    case 64 ... 65: *type = ELEMENT_F16; return true;
    case 68 ... 69:
    case 74 ... 75:
    case 77 ... 78: *type = ELEMENT_F32; return true;
    case 70 ... 71:
    case 79: *type = ELEMENT_F64; return true;
    case 72 ... 73: *type = ELEMENT_I32; return true;
    // Before CUDA 11 it was a cudaDataType.
    case ELEMENT_BF16: *type = ELEMENT_F32; return true;
    default: *type = element_real(compute); return blas_knows(compute);
    }
}

// As recorded on an H100.
bool blas_computes(Element arithmetic, Element in, Element out) {
    if (in == ELEMENT_I8) return out == arithmetic && (out == ELEMENT_F32 || out == ELEMENT_I32);
    if (element_is_half(in) && arithmetic == ELEMENT_F32) return out == in || out == ELEMENT_F32;
    return out == in && element_real(in) == arithmetic && in != ELEMENT_I32;
}

bool blas_knows(Element type) {
    return element_is_standard(type) || element_is_half(type) || type == ELEMENT_I8 ||
           type == ELEMENT_I32;
}

enum { COMPUTE_F32 = 68, DEFAULT_ALGORITHM = -1 };

typedef struct MixedGemm {
    int compute, algorithm;
    const void *alpha, *beta;
} MixedGemm;

static Status mixed_gemm(const Blas *blas, Gemm size, MixedGemm how, Matrix a, Matrix b, Matrix c) {
    int algorithm = how.algorithm;
    Element arithmetic;
    REQUIRE((algorithm >= DEFAULT_ALGORITHM && algorithm <= 23) ||
                (algorithm >= 99 && algorithm <= 115) || algorithm == 999,
            "%d is no cublasGemmAlgo_t", algorithm);
    if (!blas_arithmetic(how.compute, &arithmetic))
        return call_misuse(STATUS_NOT_SUPPORTED, "%d is no cublasComputeType_t", how.compute);
    if (!blas_knows(a.type) || !blas_knows(c.type))
        return call_unsupported("a product of data type %d into data type %d", a.type, c.type);
    if (a.type != b.type || !blas_computes(arithmetic, a.type, c.type))
        return call_misuse(STATUS_NOT_SUPPORTED,
                           "the data types of A, B and C and the compute type do not go together");
    Element factor = element_is_complex(c.type) ? c.type : arithmetic;
    return gemm(blas, size, blas_factors(factor, how.alpha, how.beta), a, b, c);
}

static Status single_gemm(const Blas *blas, Gemm size, MixedGemm how, Matrix a, Matrix b,
                          Matrix c) {
    if (c.type == ELEMENT_C32)
        return call_misuse(STATUS_NOT_SUPPORTED, "it takes no complex matrices");
    return mixed_gemm(blas, size, how, a, b, c);
}

// A call's operands, made from its parameters.
#define A(type) matrix_at("A", type, a, lda)
#define B(type) matrix_at("B", type, b, ldb)
#define C(type) matrix_at("C", type, c, ldc)
#define X(type, length) vector_at("x", type, x, length, incx)
#define Y(type, length) vector_at("y", type, y, length, incy)
#define INDIRECT(a, b, c) matrix_indirect(a), matrix_indirect(b), matrix_indirect(c)
#define STRIDED(a, b, c)                                                                           \
    matrix_strided(a, a_step), matrix_strided(b, b_step), matrix_strided(c, c_step)

// Every gemm starts with these parameters.
#define GEMM_START(Int)                                                                            \
    Transposition use_a, Transposition use_b, Int m, Int n, Int k, const void *alpha
#define GEMM_SIZE(batch) ((Gemm){use_a, use_b, m, n, k, batch})
#define FACTORS(type) blas_factors(type, alpha, beta)

#define GEMM(name, Int, type)                                                                      \
    BLAS_FUNCTION(name, gemm(blas, GEMM_SIZE(1), FACTORS(type), A(type), B(type), C(type)),        \
                  GEMM_START(Int), const void *a, Int lda, const void *b, Int ldb,                 \
                  const void *beta, void *c, Int ldc)
#define GEMM_BATCHED(name, Int, type)                                                              \
    BLAS_FUNCTION(                                                                                 \
        name, gemm(blas, GEMM_SIZE(batch), FACTORS(type), INDIRECT(A(type), B(type), C(type))),    \
        GEMM_START(Int), const void *a, Int lda, const void *b, Int ldb, const void *beta,         \
        void *c, Int ldc, Int batch)
#define GEMM_STRIDED(name, Int, type)                                                              \
    BLAS_FUNCTION(name,                                                                            \
                  gemm(blas, GEMM_SIZE(batch), FACTORS(type), STRIDED(A(type), B(type), C(type))), \
                  GEMM_START(Int), const void *a, Int lda, i64 a_step, const void *b, Int ldb,     \
                  i64 b_step, const void *beta, void *c, Int ldc, i64 c_step, Int batch)

#define GEMV_SIZE(batch) ((Gemm){use, AS_STORED, m, n, 0, batch})
#define GEMV(name, Int, type)                                                                      \
    BLAS_FUNCTION(name, gemv(blas, GEMV_SIZE(1), FACTORS(type), A(type), X(type, 0), Y(type, 0)),  \
                  Transposition use, Int m, Int n, const void *alpha, const void *a, Int lda,      \
                  const void *x, Int incx, const void *beta, void *y, Int incy)
#define GEMV_BATCHED(name, Int, type)                                                              \
    BLAS_FUNCTION(                                                                                 \
        name,                                                                                      \
        gemv(blas, GEMV_SIZE(batch), FACTORS(type), INDIRECT(A(type), X(type, 0), Y(type, 0))),    \
        Transposition use, Int m, Int n, const void *alpha, const void *a, Int lda, const void *x, \
        Int incx, const void *beta, void *y, Int incy, Int batch)
#define GEMV_STRIDED(name, Int, type)                                                              \
    BLAS_FUNCTION(                                                                                 \
        name,                                                                                      \
        gemv(blas, GEMV_SIZE(batch), FACTORS(type), STRIDED(A(type), X(type, 0), Y(type, 0))),     \
        Transposition use, Int m, Int n, const void *alpha, const void *a, Int lda, i64 a_step,    \
        const void *x, Int incx, i64 b_step, const void *beta, void *y, Int incy, i64 c_step,      \
        Int batch)
#define GBMV(name, Int, type)                                                                      \
    BLAS_FUNCTION(name,                                                                            \
                  gemv(blas, GEMV_SIZE(1), FACTORS(type), matrix_band(A(type), below, above),      \
                       X(type, 0), Y(type, 0)),                                                    \
                  Transposition use, Int m, Int n, Int below, Int above, const void *alpha,        \
                  const void *a, Int lda, const void *x, Int incx, const void *beta, void *y,      \
                  Int incy)

#define GER(name, Int, type, use)                                                                  \
    BLAS_FUNCTION(                                                                                 \
        name,                                                                                      \
        ger(blas, (Gemm){AS_STORED, use, m, n, 1, 1}, alpha, X(type, m), Y(type, n), A(type)),     \
        Int m, Int n, const void *alpha, const void *x, Int incx, const void *y, Int incy,         \
        void *a, Int lda)
#define GEAM(name, Int, type)                                                                      \
    BLAS_FUNCTION(                                                                                 \
        name,                                                                                      \
        geam(blas, (Gemm){use_a, use_b, m, n, 0, 1}, FACTORS(type), A(type), B(type), C(type)),    \
        Transposition use_a, Transposition use_b, Int m, Int n, const void *alpha, const void *a,  \
        Int lda, const void *beta, const void *b, Int ldb, void *c, Int ldc)
#define DGMM(name, Int, type)                                                                      \
    BLAS_FUNCTION(name, dgmm(blas, side, m, n, A(type), X(type, 0), C(type)), int side, Int m,     \
                  Int n, const void *a, Int lda, const void *x, Int incx, void *c, Int ldc)

#define GEMMS(L, plain, type)                                                                      \
    BOTH_WIDTHS(GEMM, L##plain, type)                                                              \
    BOTH_WIDTHS(GEMM_BATCHED, L##gemmBatched, type)                                                \
    BOTH_WIDTHS(GEMM_STRIDED, L##gemmStridedBatched, type)

#define FOR_ANY(L, type)                                                                           \
    GEMMS(L, gemm_v2, type)                                                                        \
    BOTH_WIDTHS(GEMV, L##gemv_v2, type)                                                            \
    BOTH_WIDTHS(GEMV_BATCHED, L##gemvBatched, type)                                                \
    BOTH_WIDTHS(GEMV_STRIDED, L##gemvStridedBatched, type)                                         \
    BOTH_WIDTHS(GBMV, L##gbmv_v2, type)                                                            \
    BOTH_WIDTHS(GEAM, L##geam, type)                                                               \
    BOTH_WIDTHS(DGMM, L##dgmm, type)
#define FOR_REAL(L, l, type, real) FOR_ANY(L, type) BOTH_WIDTHS(GER, L##ger_v2, type, TRANSPOSED)
#define FOR_COMPLEX(L, l, type, real)                                                              \
    FOR_ANY(L, type)                                                                               \
    BOTH_WIDTHS(GER, L##geru_v2, type, TRANSPOSED)                                                 \
    BOTH_WIDTHS(GER, L##gerc_v2, type, ADJOINT)                                                    \
    BOTH_WIDTHS(GEMM, L##gemm3m, type)

REAL_PRECISIONS(FOR_REAL)
COMPLEX_PRECISIONS(FOR_COMPLEX)
GEMMS(H, gemm, ELEMENT_F16)

#define HOW ((MixedGemm){compute, algorithm, alpha, beta})
#define SGEMM_EX(name, Int, ...)                                                                   \
    BLAS_FUNCTION(name,                                                                            \
                  single_gemm(blas, GEMM_SIZE(1),                                                  \
                              (MixedGemm){COMPUTE_F32, DEFAULT_ALGORITHM, alpha, beta}, A(a_type), \
                              B(b_type), C(c_type)),                                               \
                  GEMM_START(Int), const void *a, Element a_type, Int lda, const void *b,          \
                  Element b_type, Int ldb, const void *beta, void *c, Element c_type, Int ldc)
#define GEMM_EX(name, Int, ...)                                                                    \
    BLAS_FUNCTION(name, mixed_gemm(blas, GEMM_SIZE(1), HOW, A(a_type), B(b_type), C(c_type)),      \
                  GEMM_START(Int), const void *a, Element a_type, Int lda, const void *b,          \
                  Element b_type, Int ldb, const void *beta, void *c, Element c_type, Int ldc,     \
                  int compute, int algorithm)
#define GEMM_BATCHED_EX(name, Int, ...)                                                            \
    BLAS_FUNCTION(                                                                                 \
        name, mixed_gemm(blas, GEMM_SIZE(batch), HOW, INDIRECT(A(a_type), B(b_type), C(c_type))),  \
        GEMM_START(Int), const void *a, Element a_type, Int lda, const void *b, Element b_type,    \
        Int ldb, const void *beta, void *c, Element c_type, Int ldc, Int batch, int compute,       \
        int algorithm)
#define GEMM_STRIDED_EX(name, Int, ...)                                                            \
    BLAS_FUNCTION(                                                                                 \
        name, mixed_gemm(blas, GEMM_SIZE(batch), HOW, STRIDED(A(a_type), B(b_type), C(c_type))),   \
        GEMM_START(Int), const void *a, Element a_type, Int lda, i64 a_step, const void *b,        \
        Element b_type, Int ldb, i64 b_step, const void *beta, void *c, Element c_type, Int ldc,   \
        i64 c_step, Int batch, int compute, int algorithm)

BOTH_WIDTHS(SGEMM_EX, SgemmEx)
BOTH_WIDTHS(GEMM_EX, GemmEx)
BOTH_WIDTHS(GEMM_BATCHED_EX, GemmBatchedEx)
BOTH_WIDTHS(GEMM_STRIDED_EX, GemmStridedBatchedEx)
