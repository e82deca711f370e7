// cuBLAS's gemv, ger, geam, and gemm in its plain, batched and mixed-precision forms.
#include "cuda/libraries/cublas.h"

static Matrix operand(const char *name, Element type, const void *address, int step) {
    return (Matrix){name, (uintptr_t)address, type, .step = step};
}

static Matrix strided(Matrix matrix, long long batch_step) {
    matrix.batch_step = batch_step;
    return matrix;
}

static Matrix indirect(Matrix matrix) {
    matrix.indirect = true;
    return matrix;
}

// Gives a matrix its shape, from the one that it has once `use` is applied.
static Status shape(Matrix *matrix, Transposition use, int rows, int columns) {
    REQUIRE((unsigned)use <= ADJOINT, "%d is not an operation for %s", (int)use, matrix->name);
    matrix->rows = use ? columns : rows;
    matrix->columns = use ? rows : columns;
    REQUIRE(rows >= 0 && columns >= 0, "%s would have %d rows and %d columns", matrix->name,
            matrix->rows, matrix->columns);
    if (matrix->step >= MAX(matrix->rows, 1)) return STATUS_OK;
    Finding *finding = call_finding(
        FINDING_API_ERROR, "the leading dimension of %s is %d, but %s has %d rows of %d elements",
        matrix->name, matrix->step, matrix->name, matrix->rows, matrix->columns);
    finding_help(finding, "cuBLAS stores matrices column by column, so the leading dimension is at "
                          "least the number of rows. For row-major C = A B, pass B first, then A");
    return call_send(finding, STATUS_INVALID_VALUE);
}

typedef struct BlasFactors {
    Element type;
    const void *alpha, *beta;
} BlasFactors;

static Status submit(const Blas *blas, Routine *routine, BlasFactors factors) {
    if (!routine->c.rows || !routine->c.columns) return STATUS_OK;
    TRY(blas_factor(blas, "alpha", factors.type, factors.alpha, &routine->alpha));
    if (routine->beta.value == 0)
        TRY(blas_factor(blas, "beta", factors.type, factors.beta, &routine->beta));
    return blas_submit(blas, routine);
}

typedef struct Gemm {
    Transposition use_a, use_b;
    int m, n, k, batch;
} Gemm;

static Status gemm(const Blas *blas, Gemm size, BlasFactors factors, Matrix a, Matrix b, Matrix c) {
    TRY(shape(&a, size.use_a, size.m, size.k));
    TRY(shape(&b, size.use_b, size.k, size.n));
    TRY(shape(&c, AS_STORED, size.m, size.n));
    REQUIRE(size.batch >= 0, "its batch count is %d", size.batch);
    Routine routine = {ROUTINE_PRODUCT,
                       .a = a,
                       .b = b,
                       .c = c,
                       .use_a = size.use_a,
                       .use_b = size.use_b,
                       .batch = size.batch,
                       .workspace = blas->workspace};
    return submit(blas, &routine, factors);
}

static Status gemv(const Blas *blas, Transposition use, int m, int n, BlasFactors factors, Matrix a,
                   const void *x, int incx, void *y, int incy) {
    TRY(shape(&a, use, use ? n : m, use ? m : n));
    if (!m || !n) return STATUS_OK;
    Routine routine = {ROUTINE_PRODUCT,
                       .a = a,
                       .b = blas_vector("x", a.type, x, use ? m : n, incx),
                       .c = blas_vector("y", a.type, y, use ? n : m, incy),
                       .use_a = use,
                       .use_b = TRANSPOSED,
                       .batch = 1};
    return submit(blas, &routine, factors);
}

static Status ger(const Blas *blas, const void *alpha, Matrix x, Matrix y, int m, int n, Matrix a) {
    TRY(shape(&a, AS_STORED, m, n));
    Routine routine = {ROUTINE_PRODUCT, .beta.value = 1,     .a = x,    .b = y,
                       .c = a,          .use_a = TRANSPOSED, .batch = 1};
    return submit(blas, &routine, (BlasFactors){a.type, alpha, NULL});
}

static Status check_in_place(const Matrix *input, Transposition use, const Matrix *c) {
    REQUIRE(!c->address || input->address != c->address ||
                (use == AS_STORED && input->step == c->step),
            "C may be %s itself only if %s is not transposed and has C's leading dimension",
            input->name, input->name);
    return STATUS_OK;
}

static Status geam(const Blas *blas, Gemm size, BlasFactors factors, Matrix a, Matrix b, Matrix c) {
    TRY(shape(&a, size.use_a, size.m, size.n));
    TRY(shape(&b, size.use_b, size.m, size.n));
    TRY(shape(&c, AS_STORED, size.m, size.n));
    TRY(check_in_place(&a, size.use_a, &c));
    TRY(check_in_place(&b, size.use_b, &c));
    Routine routine = {ROUTINE_SUM,         .a = a,    .b = b, .c = c, .use_a = size.use_a,
                       .use_b = size.use_b, .batch = 1};
    return submit(blas, &routine, factors);
}

// Every gemm starts with these parameters.
#define GEMM_PARAMETERS                                                                            \
    Blas *blas, Transposition use_a, Transposition use_b, int m, int n, int k, const void *alpha
#define GEMM_CALL(factor_type, batch, ...)                                                         \
    BLAS_HANDLE_CALL(blas, gemm(blas, (Gemm){use_a, use_b, m, n, k, batch},                        \
                                (BlasFactors){factor_type, alpha, beta}, __VA_ARGS__))

#define GEMMS(L, plain, type)                                                                      \
    EXPORT BlasStatus cublas##L##plain(GEMM_PARAMETERS, const void *a, int lda, const void *b,     \
                                       int ldb, const void *beta, void *c, int ldc) {              \
        GEMM_CALL(type, 1, operand("A", type, a, lda), operand("B", type, b, ldb),                 \
                  operand("C", type, c, ldc));                                                     \
    }                                                                                              \
    EXPORT BlasStatus cublas##L##gemmBatched(GEMM_PARAMETERS, const void *a, int lda,              \
                                             const void *b, int ldb, const void *beta, void *c,    \
                                             int ldc, int batch) {                                 \
        GEMM_CALL(type, batch, indirect(operand("A", type, a, lda)),                               \
                  indirect(operand("B", type, b, ldb)), indirect(operand("C", type, c, ldc)));     \
    }                                                                                              \
    EXPORT BlasStatus cublas##L##gemmStridedBatched(                                               \
        GEMM_PARAMETERS, const void *a, int lda, long long a_step, const void *b, int ldb,         \
        long long b_step, const void *beta, void *c, int ldc, long long c_step, int batch) {       \
        GEMM_CALL(type, batch, strided(operand("A", type, a, lda), a_step),                        \
                  strided(operand("B", type, b, ldb), b_step),                                     \
                  strided(operand("C", type, c, ldc), c_step));                                    \
    }

#define FOR_ANY(L, l, type, real)                                                                  \
    GEMMS(L, gemm_v2, type)                                                                        \
    EXPORT BlasStatus cublas##L##gemv_v2(Blas *blas, Transposition use, int m, int n,              \
                                         const void *alpha, const void *a, int lda, const void *x, \
                                         int incx, const void *beta, void *y, int incy) {          \
        BLAS_HANDLE_CALL(blas, gemv(blas, use, m, n, (BlasFactors){type, alpha, beta},             \
                                    operand("A", type, a, lda), x, incx, y, incy));                \
    }                                                                                              \
    EXPORT BlasStatus cublas##L##geam(                                                             \
        Blas *blas, Transposition use_a, Transposition use_b, int m, int n, const void *alpha,     \
        const void *a, int lda, const void *beta, const void *b, int ldb, void *c, int ldc) {      \
        BLAS_HANDLE_CALL(blas, geam(blas, (Gemm){use_a, use_b, m, n, 0, 1},                        \
                                    (BlasFactors){type, alpha, beta}, operand("A", type, a, lda),  \
                                    operand("B", type, b, ldb), operand("C", type, c, ldc)));      \
    }

#define FOR_REAL(L, l, type, real)                                                                 \
    FOR_ANY(L, l, type, real)                                                                      \
    EXPORT BlasStatus cublas##L##ger_v2(Blas *blas, int m, int n, const void *alpha,               \
                                        const void *x, int incx, const void *y, int incy, void *a, \
                                        int lda) {                                                 \
        BLAS_HANDLE_CALL(blas, ger(blas, alpha, blas_vector("x", type, x, m, incx),                \
                                   blas_vector("y", type, y, n, incy), m, n,                       \
                                   operand("A", type, a, lda)));                                   \
    }

BLAS_REAL_TYPES(FOR_REAL)
BLAS_COMPLEX_TYPES(FOR_ANY)
GEMMS(H, gemm, ELEMENT_F16)

// The type in which a cublasComputeType_t computes, if there is such a one.
static bool arithmetic_of(int compute, Element *type) {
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
    default: *type = element_real(compute); return element_bytes(compute);
    }
}

// As recorded on an H100.
static bool computes(Element arithmetic, Element in, Element out) {
    if (in == ELEMENT_I8) return out == arithmetic && (out == ELEMENT_F32 || out == ELEMENT_I32);
    if (element_is_half(in) && arithmetic == ELEMENT_F32) return out == in || out == ELEMENT_F32;
    return out == in && element_real(in) == arithmetic && in != ELEMENT_I32;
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
    if (!arithmetic_of(how.compute, &arithmetic))
        return call_misuse(STATUS_NOT_SUPPORTED, "%d is no cublasComputeType_t", how.compute);
    if (!element_bytes(a.type) || !element_bytes(c.type))
        return call_unsupported("a product of data type %d into data type %d", a.type, c.type);
    if (a.type != b.type || !computes(arithmetic, a.type, c.type))
        return call_misuse(STATUS_NOT_SUPPORTED,
                           "the data types of A, B and C and the compute type do not go together");
    Element factor = element_parts(c.type) == 2 ? c.type : arithmetic;
    return gemm(blas, size, (BlasFactors){factor, how.alpha, how.beta}, a, b, c);
}

#define MIXED_GEMM(batch, ...)                                                                     \
    mixed_gemm(blas, (Gemm){use_a, use_b, m, n, k, batch},                                         \
               (MixedGemm){compute, algorithm, alpha, beta}, __VA_ARGS__)

EXPORT BlasStatus cublasSgemmEx(GEMM_PARAMETERS, const void *a, Element a_type, int lda,
                                const void *b, Element b_type, int ldb, const void *beta, void *c,
                                Element c_type, int ldc) {
    const int compute = COMPUTE_F32, algorithm = DEFAULT_ALGORITHM;
    BLAS_HANDLE_CALL(blas,
                     c_type == ELEMENT_C32
                         ? call_misuse(STATUS_NOT_SUPPORTED, "it takes no complex matrices")
                         : MIXED_GEMM(1, operand("A", a_type, a, lda), operand("B", b_type, b, ldb),
                                      operand("C", c_type, c, ldc)));
}

EXPORT BlasStatus cublasGemmEx(GEMM_PARAMETERS, const void *a, Element a_type, int lda,
                               const void *b, Element b_type, int ldb, const void *beta, void *c,
                               Element c_type, int ldc, int compute, int algorithm) {
    BLAS_HANDLE_CALL(blas, MIXED_GEMM(1, operand("A", a_type, a, lda), operand("B", b_type, b, ldb),
                                      operand("C", c_type, c, ldc)));
}

EXPORT BlasStatus cublasGemmBatchedEx(GEMM_PARAMETERS, const void *a, Element a_type, int lda,
                                      const void *b, Element b_type, int ldb, const void *beta,
                                      void *c, Element c_type, int ldc, int batch, int compute,
                                      int algorithm) {
    BLAS_HANDLE_CALL(blas, MIXED_GEMM(batch, indirect(operand("A", a_type, a, lda)),
                                      indirect(operand("B", b_type, b, ldb)),
                                      indirect(operand("C", c_type, c, ldc))));
}

EXPORT BlasStatus cublasGemmStridedBatchedEx(GEMM_PARAMETERS, const void *a, Element a_type,
                                             int lda, long long a_step, const void *b,
                                             Element b_type, int ldb, long long b_step,
                                             const void *beta, void *c, Element c_type, int ldc,
                                             long long c_step, int batch, int compute,
                                             int algorithm) {
    BLAS_HANDLE_CALL(blas, MIXED_GEMM(batch, strided(operand("A", a_type, a, lda), a_step),
                                      strided(operand("B", b_type, b, ldb), b_step),
                                      strided(operand("C", c_type, c, ldc), c_step)));
}
