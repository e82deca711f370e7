// cuSOLVER's Cholesky, LU and QR.
#include "cuda/libraries/cusolver/cusolver.h"

// potrf, potri or trtri.
static Status on_triangle(const Solver *solver, RoutineFunction *compute, int fill, int unit, i64 n,
                          Matrix a, const void *work, int *info, int batch) {
    Factoring f = {{compute, .batch = batch}, .a = a};
    TRY(matrix_triangular(&f.a, fill, unit));
    TRY(matrix_shape(&f.a, AS_STORED, n, n));
    return solver_submit(solver, &f, work, info);
}

static Status potrs(const Solver *solver, int fill, i64 n, i64 columns, Matrix a, Matrix b,
                    int *info, int batch) {
    Factoring f = {{factor_cholesky_solve, .batch = batch}, .a = a, .b = b, .info = info_at(info)};
    TRY(matrix_triangular(&f.a, fill, false));
    TRY(matrix_shape(&f.a, AS_STORED, n, n));
    TRY(matrix_shape(&f.b, AS_STORED, n, columns));
    REQUIRE(!a.indirect || columns == 1, "a batch takes one right-hand side, not %ld", columns);
    f.info.batch_step = 0; // a batch has only one
    return TASK_SUBMIT(&solver->session, &f);
}

static Status getrf(const Solver *solver, i64 m, i64 n, Matrix a, Element index, void *pivots,
                    const void *work, int *info) {
    Factoring f = {{factor_lu, .batch = 1}, .a = a, .list = pivots_at(index, pivots, MIN(m, n))};
    TRY(matrix_shape(&f.a, AS_STORED, m, n));
    return solver_submit(solver, &f, work, info);
}

static Status getrs(const Solver *solver, Transposition use, i64 n, i64 columns, Matrix a,
                    Element index, const void *pivots, Matrix b, int *info) {
    Factoring f = {{factor_lu_solve, .batch = 1},
                   .a = a,
                   .b = b,
                   .list = pivots_at(index, pivots, n),
                   .use = use};
    TRY(matrix_shape(&f.a, use, n, n));
    TRY(matrix_shape(&f.b, AS_STORED, n, columns));
    return solver_submit(solver, &f, NO_WORKSPACE, info);
}

static Status geqrf(const Solver *solver, i64 m, i64 n, Matrix a, void *tau, const void *work,
                    int *info) {
    Factoring f = {
        {factor_qr, .batch = 1}, .a = a, .list = vector_at("tau", a.type, tau, MIN(m, n), 1)};
    TRY(matrix_shape(&f.a, AS_STORED, m, n));
    return solver_submit(solver, &f, work, info);
}

// The first k columns of A hold them below the diagonal.
static Status find_reflectors(Factoring *f, Matrix a, const void *tau, int length, int k) {
    REQUIRE(k <= length, "it has %d reflectors of length %d", k, length);
    f->a = a;
    f->a.structure = MATRIX_UNIT_TRIANGULAR;
    f->list = vector_at("tau", a.type, tau, k, 1);
    return matrix_shape(&f->a, AS_STORED, length, k);
}

static Status orgqr(const Solver *solver, int m, int n, int k, Matrix a, const void *tau,
                    const void *work, int *info) {
    Factoring f = {{factor_qr_expand, .batch = 1}, .b = a};
    REQUIRE(k <= n && n <= m, "it needs k <= n <= m, and they are %d, %d and %d", k, n, m);
    TRY(find_reflectors(&f, a, tau, m, k));
    TRY(matrix_shape(&f.b, AS_STORED, m, n));
    return solver_submit(solver, &f, work, info);
}

static Status ormqr(const Solver *solver, int side, Transposition use, int m, int n, int k,
                    Matrix a, const void *tau, Matrix c, const void *work, int *info) {
    Factoring f = {{factor_qr_apply, .batch = 1}, .b = c, .use = use, .from_right = side};
    REQUIRE(side == 0 || side == 1, "%d is no cublasSideMode_t", side);
    REQUIRE((unsigned)use <= ADJOINT && !(use == TRANSPOSED && element_is_complex(a.type)),
            "%d is not an operation for Q", (int)use);
    TRY(find_reflectors(&f, a, tau, side ? n : m, k));
    TRY(matrix_shape(&f.b, AS_STORED, m, n));
    return solver_submit(solver, &f, work, info);
}

#define WORK void *work, int work_size, int *info
#define ON_TRIANGLE(name, compute, type)                                                           \
    SOLVER_FUNCTION(name##_bufferSize, solver_give_room(n, n, size), int fill, int n, void *a,     \
                    int lda, int *size)                                                            \
    SOLVER_FUNCTION(name, on_triangle(solver, compute, fill, false, n, A(type), work, info, 1),    \
                    int fill, int n, void *a, int lda, WORK)

// `q` is how the names of the routines on Q begin.
#define FOR_ANY(L, q, type)                                                                        \
    ON_TRIANGLE(L##potrf, factor_cholesky, type)                                                   \
    ON_TRIANGLE(L##potri, factor_cholesky_invert, type)                                            \
    SOLVER_FUNCTION(L##potrfBatched,                                                               \
                    on_triangle(solver, factor_cholesky, fill, false, n, matrix_indirect(A(type)), \
                                NO_WORKSPACE, info, batch),                                        \
                    int fill, int n, void *a, int lda, int *info, int batch)                       \
    SOLVER_FUNCTION(L##potrs, potrs(solver, fill, n, columns, A(type), B(type), info, 1),          \
                    int fill, int n, int columns, const void *a, int lda, void *b, int ldb,        \
                    int *info)                                                                     \
    SOLVER_FUNCTION(L##potrsBatched,                                                               \
                    potrs(solver, fill, n, columns, matrix_indirect(A(type)),                      \
                          matrix_indirect(B(type)), info, batch),                                  \
                    int fill, int n, int columns, void *a, int lda, void *b, int ldb, int *info,   \
                    int batch)                                                                     \
    SOLVER_FUNCTION(L##getrf_bufferSize, solver_give_room(m, n, size), int m, int n, void *a,      \
                    int lda, int *size)                                                            \
    SOLVER_FUNCTION(L##getrf, getrf(solver, m, n, A(type), ELEMENT_I32, pivots, work, info),       \
                    int m, int n, void *a, int lda, void *work, int *pivots, int *info)            \
    SOLVER_FUNCTION(L##getrs,                                                                      \
                    getrs(solver, use, n, columns, A(type), ELEMENT_I32, pivots, B(type), info),   \
                    Transposition use, int n, int columns, const void *a, int lda,                 \
                    const int *pivots, void *b, int ldb, int *info)                                \
    SOLVER_FUNCTION(L##geqrf_bufferSize, solver_give_room(m, n, size), int m, int n, void *a,      \
                    int lda, int *size)                                                            \
    SOLVER_FUNCTION(L##geqrf, geqrf(solver, m, n, A(type), tau, work, info), int m, int n,         \
                    void *a, int lda, void *tau, WORK)                                             \
    SOLVER_FUNCTION(L##q##gqr_bufferSize, solver_give_room(m, n, size), int m, int n, int k,       \
                    const void *a, int lda, const void *tau, int *size)                            \
    SOLVER_FUNCTION(L##q##gqr, orgqr(solver, m, n, k, A(type), tau, work, info), int m, int n,     \
                    int k, void *a, int lda, const void *tau, WORK)                                \
    SOLVER_FUNCTION(L##q##mqr_bufferSize, solver_give_room(m, n, size), int side,                  \
                    Transposition use, int m, int n, int k, const void *a, int lda,                \
                    const void *tau, const void *c, int ldc, int *size)                            \
    SOLVER_FUNCTION(                                                                               \
        L##q##mqr,                                                                                 \
        ormqr(solver, side, use, m, n, k, A(type), tau, matrix_at("C", type, c, ldc), work, info), \
        int side, Transposition use, int m, int n, int k, const void *a, int lda, const void *tau, \
        void *c, int ldc, WORK)
#define FOR_REAL(L, l, type, real) FOR_ANY(L, or, type)
#define FOR_COMPLEX(L, l, type, real) FOR_ANY(L, un, type)

REAL_PRECISIONS(FOR_REAL)
COMPLEX_PRECISIONS(FOR_COMPLEX)

// The calls with 64-bit sizes. Their compute type only chooses the rounding.
#define TYPED_A Element type, void *a, i64 lda
#define TYPED_B Element b_type, void *b, i64 ldb
#define BYTES(m, n) solver_give_bytes(m, n, type, on_device, on_host)

SOLVER_FUNCTION(Xpotrf_bufferSize, BYTES(n, n), void *settings, int fill, i64 n, TYPED_A,
                Element compute, SIZES_OUT)
SOLVER_FUNCTION(Xpotrf,
                solver_check_types(type, true)
                    ?: on_triangle(solver, factor_cholesky, fill, false, n, A(type), work, info, 1),
                void *settings, int fill, i64 n, TYPED_A, Element compute, BUFFERS)
SOLVER_FUNCTION(Xpotrs,
                solver_check_types(type, b_type == type)
                    ?: potrs(solver, fill, n, columns, A(type), B(type), info, 1),
                void *settings, int fill, i64 n, i64 columns, TYPED_A, TYPED_B, int *info)
SOLVER_FUNCTION(Xtrtri_bufferSize, BYTES(n, n), int fill, int unit, i64 n, TYPED_A, SIZES_OUT)
SOLVER_FUNCTION(Xtrtri,
                solver_check_types(type, true)
                    ?: on_triangle(solver, factor_triangle_invert, fill, unit, n, A(type), work,
                                   info, 1),
                int fill, int unit, i64 n, TYPED_A, BUFFERS)
SOLVER_FUNCTION(Xgetrf_bufferSize, BYTES(m, n), void *settings, i64 m, i64 n, TYPED_A,
                Element compute, SIZES_OUT)
SOLVER_FUNCTION(Xgetrf,
                solver_check_types(type, true)
                    ?: getrf(solver, m, n, A(type), ELEMENT_I64, pivots, work, info),
                void *settings, i64 m, i64 n, TYPED_A, i64 *pivots, Element compute, BUFFERS)
SOLVER_FUNCTION(Xgetrs,
                solver_check_types(type, b_type == type)
                    ?: getrs(solver, use, n, columns, A(type), ELEMENT_I64, pivots, B(type), info),
                void *settings, Transposition use, i64 n, i64 columns, TYPED_A, const i64 *pivots,
                TYPED_B, int *info)
SOLVER_FUNCTION(Xgeqrf_bufferSize, BYTES(m, n), void *settings, i64 m, i64 n, TYPED_A,
                Element tau_type, void *tau, Element compute, SIZES_OUT)
SOLVER_FUNCTION(Xgeqrf,
                solver_check_types(type, tau_type == type)
                    ?: geqrf(solver, m, n, A(type), tau, work, info),
                void *settings, i64 m, i64 n, TYPED_A, Element tau_type, void *tau, Element compute,
                BUFFERS)
