// cuBLAS's level 1.
#include "cuda/common/api.h"
#include "cuda/libraries/cublas/cublas.h"
#include "cuda/libraries/dense/openblas.h"

#define X(type) vector_at("x", type, x, n, incx)
#define Y(type) vector_at("y", type, y, n, incy)
// A routine on a single vector takes one with no positive increment for empty.
#define X_ALONE(type) vector_at("x", type, x, incx > 0 ? n : 0, incx)

static Status axpy(const Blas *blas, Element factor, const void *alpha, Matrix x, Matrix y) {
    Routine routine = {{routine_sum, .batch = 1}, .beta.value = 1, .a = x, .b = y, .c = y};
    return blas_submit(blas, &routine, blas_factors(factor, alpha, NO_BETA));
}

static Status scal(const Blas *blas, Element factor, const void *alpha, Matrix x) {
    Routine routine = {{routine_scale, .batch = 1}, .a = x, .c = x};
    return blas_submit(blas, &routine, blas_factors(factor, alpha, NO_BETA));
}

static Status copy(const Blas *blas, Matrix x, Matrix y) {
    // A plain copy may move unwritten elements.
    if (x.rows && x.step == 1 && y.step == 1) {
        Work work;
        TRY(work_of_copy(y.address, x.address, x.rows * element_bytes(x.type),
                         COPY_DEVICE_TO_DEVICE, &work));
        return transfer_submit(&work, blas->session.stream, true);
    }
    Routine routine = {{routine_sum, .batch = 1}, .alpha.value = 1, .a = x, .c = y};
    return TASK_SUBMIT(&blas->session, &routine);
}

static Status swap(const Blas *blas, Matrix x, Matrix y) {
    Routine routine = {{routine_swap, .batch = 1}, .a = x, .b = y};
    return TASK_SUBMIT(&blas->session, &routine);
}

static Status rot(const Blas *blas, Matrix x, Matrix y, const void *c, Element s_type,
                  const void *s) {
    Routine routine = {{routine_rotate, .batch = 1}, .a = x, .b = y};
    TRY(multiplier_at(blas->session.pointer_mode, "c", element_real(x.type), c, &routine.alpha));
    TRY(multiplier_at(blas->session.pointer_mode, "s", s_type, s, &routine.beta));
    return TASK_SUBMIT(&blas->session, &routine);
}

// Its a, b, c and s.
typedef struct Givens {
    Task task;
    Matrix cells[4];
} Givens;

static void find_rotation(const void *task, TaskRun *run) {
    const Matrix *cells = ((const Givens *)task)->cells;
    HostMatrix a = matrix_read(&cells[0], run), b = matrix_read(&cells[1], run);
    if (run->failed) return;
    if (run->task->is_dry) {
        for (int i = 0; i < 4; i++) matrix_write_number(&cells[i], run, 0);
        return;
    }
    double values[] = {*a.values, *b.values, 0, 0};
    openblas_routine("drotg_")(&values[0], &values[1], &values[2], &values[3]);
    for (int i = 0; i < 4; i++) matrix_write_number(&cells[i], run, values[i]);
}

static Status rotg(const Blas *blas, Element type, void *const pointers[4]) {
    static const char *const names[] = {"a", "b", "c", "s"};
    Givens givens = {.task = {find_rotation, .batch = 1}};
    for (int i = 0; i < 4; i++) {
        givens.cells[i] = vector_at(names[i], type, pointers[i], 1, 1);
        givens.cells[i].on_host = !blas->session.pointer_mode;
        if (givens.cells[i].on_host) TRY(session_check_host(names[i], pointers[i]));
    }
    return task_submit_for(&blas->session, &givens.task, sizeof givens, &givens.cells[0]);
}

static Status reduce(const Blas *blas, Routine routine, Element type, void *result) {
    routine.task.batch = 1;
    routine.c = vector_at("result", type, result, 1, 1);
    return task_submit_for(&blas->session, &routine.task, sizeof routine, &routine.c);
}

static Status dot(const Blas *blas, Transposition use, Matrix x, Matrix y, void *result) {
    return reduce(blas, (Routine){.task.compute = routine_dot, .a = x, .b = y, .use_a = use},
                  x.type, result);
}

static Status measure(const Blas *blas, RoutineFunction *compute, Matrix x, Element type,
                      void *result) {
    return reduce(blas, (Routine){.task.compute = compute, .a = x}, type, result);
}

#define MEASURE(name, Int, compute, type)                                                          \
    BLAS_FUNCTION(name, measure(blas, compute, X_ALONE(type), element_real(type), result), Int n,  \
                  const void *x, Int incx, void *result)
#define FIND(name, Int, compute, type)                                                             \
    BLAS_FUNCTION(                                                                                 \
        name,                                                                                      \
        measure(blas, compute, X_ALONE(type), sizeof n == 4 ? ELEMENT_I32 : ELEMENT_I64, result),  \
        Int n, const void *x, Int incx, Int *result)
#define SCAL(name, Int, factor, type)                                                              \
    BLAS_FUNCTION(name, scal(blas, factor, alpha, X_ALONE(type)), Int n, const void *alpha,        \
                  void *x, Int incx)
#define DOT(name, Int, type, use)                                                                  \
    BLAS_FUNCTION(name, dot(blas, use, X(type), Y(type), result), Int n, const void *x, Int incx,  \
                  const void *y, Int incy, void *result)
#define AXPY(name, Int, type)                                                                      \
    BLAS_FUNCTION(name, axpy(blas, type, alpha, X(type), Y(type)), Int n, const void *alpha,       \
                  const void *x, Int incx, void *y, Int incy)
#define MOVE(name, Int, function, type)                                                            \
    BLAS_FUNCTION(name, function(blas, X(type), Y(type)), Int n, void *x, Int incx, void *y,       \
                  Int incy)
#define ROT(name, Int, type, s_type)                                                               \
    BLAS_FUNCTION(name, rot(blas, X(type), Y(type), c, s_type, s), Int n, void *x, Int incx,       \
                  void *y, Int incy, const void *c, const void *s)

#define FOR_ANY(L, l, type)                                                                        \
    BOTH_WIDTHS(FIND, I##l##amax_v2, routine_largest, type)                                        \
    BOTH_WIDTHS(FIND, I##l##amin_v2, routine_smallest, type)                                       \
    BOTH_WIDTHS(SCAL, L##scal_v2, type, type)                                                      \
    BOTH_WIDTHS(AXPY, L##axpy_v2, type)                                                            \
    BOTH_WIDTHS(MOVE, L##copy_v2, copy, type)                                                      \
    BOTH_WIDTHS(MOVE, L##swap_v2, swap, type)                                                      \
    BOTH_WIDTHS(ROT, L##rot_v2, type, type)

#define FOR_REAL(L, l, type, real)                                                                 \
    FOR_ANY(L, l, type)                                                                            \
    BLAS_FUNCTION(L##rotg_v2, rotg(blas, type, (void *[]){a, b, c, s}), void *a, void *b, void *c, \
                  void *s)                                                                         \
    BOTH_WIDTHS(MEASURE, L##nrm2_v2, routine_norm, type)                                           \
    BOTH_WIDTHS(MEASURE, L##asum_v2, routine_absolute_sum, type)                                   \
    BOTH_WIDTHS(DOT, L##dot_v2, type, AS_STORED)

// R and r are the letters of the real precision.
#define FOR_COMPLEX(L, l, R, r, type, real)                                                        \
    FOR_ANY(L, l, type)                                                                            \
    BOTH_WIDTHS(MEASURE, R##l##nrm2_v2, routine_norm, type)                                        \
    BOTH_WIDTHS(MEASURE, R##l##asum_v2, routine_absolute_sum, type)                                \
    BOTH_WIDTHS(SCAL, L##r##scal_v2, real, type)                                                   \
    BOTH_WIDTHS(ROT, L##r##rot_v2, type, real)                                                     \
    BOTH_WIDTHS(DOT, L##dotu_v2, type, AS_STORED)                                                  \
    BOTH_WIDTHS(DOT, L##dotc_v2, type, ADJOINT)

REAL_PRECISIONS(FOR_REAL)
FOR_COMPLEX(C, c, S, s, ELEMENT_C32, ELEMENT_F32)
FOR_COMPLEX(Z, z, D, d, ELEMENT_C64, ELEMENT_F64)

// Vectors of 16-bit floats are computed on in 32 bits.
static Element widened(Element type) { return element_is_half(type) ? ELEMENT_F32 : type; }

// `fit` says whether the call's other types go with that of its vector. As recorded on an H100.
static Status check_types(Element vector, bool fit) {
    if (!blas_knows(vector)) return call_unsupported("vectors of data type %d", vector);
    if (fit && vector != ELEMENT_I8 && vector != ELEMENT_I32) return STATUS_OK;
    return call_misuse(STATUS_NOT_SUPPORTED, "its data types do not go together");
}

#define AXPY_EX(name, Int, ...)                                                                    \
    BLAS_FUNCTION(                                                                                 \
        name,                                                                                      \
        check_types(type, y_type == type && factor == compute && compute == widened(type))         \
            ?: axpy(blas, factor, alpha, X(type), Y(type)),                                        \
        Int n, const void *alpha, Element factor, const void *x, Element type, Int incx, void *y,  \
        Element y_type, Int incy, Element compute)
#define SCAL_EX(name, Int, ...)                                                                    \
    BLAS_FUNCTION(name,                                                                            \
                  check_types(type, factor == compute && compute == widened(type))                 \
                      ?: scal(blas, factor, alpha, X_ALONE(type)),                                 \
                  Int n, const void *alpha, Element factor, void *x, Element type, Int incx,       \
                  Element compute)
#define DOT_EX(name, Int, use)                                                                     \
    BLAS_FUNCTION(                                                                                 \
        name,                                                                                      \
        check_types(type, y_type == type && result_type == type && compute == widened(type))       \
            ?: dot(blas, use, X(type), Y(type), result),                                           \
        Int n, const void *x, Element type, Int incx, const void *y, Element y_type, Int incy,     \
        void *result, Element result_type, Element compute)
#define NRM2_EX(name, Int, ...)                                                                    \
    BLAS_FUNCTION(                                                                                 \
        name,                                                                                      \
        check_types(type, result_type == element_real(type) && compute == widened(result_type))    \
            ?: measure(blas, routine_norm, X_ALONE(type), result_type, result),                    \
        Int n, const void *x, Element type, Int incx, void *result, Element result_type,           \
        Element compute)

BOTH_WIDTHS(AXPY_EX, AxpyEx)
BOTH_WIDTHS(SCAL_EX, ScalEx)
BOTH_WIDTHS(DOT_EX, DotEx, AS_STORED)
BOTH_WIDTHS(DOT_EX, DotcEx, ADJOINT)
BOTH_WIDTHS(NRM2_EX, Nrm2Ex)
