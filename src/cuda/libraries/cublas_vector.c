// cuBLAS's level 1.
#include "cuda/common/api.h"
#include "cuda/libraries/cublas.h"

static Routine on_vectors(RoutineKind kind, Element type, int n, const void *x, int incx,
                          const void *y, int incy) {
    return (Routine){.kind = kind,
                     .a = blas_vector("x", type, x, n, incx),
                     .b = blas_vector("y", type, y, n, incy),
                     .batch = 1};
}

// A routine on a single vector takes one with no positive increment for empty.
static Routine on_vector(RoutineKind kind, Element type, int n, const void *x, int incx) {
    return on_vectors(kind, type, incx > 0 ? n : 0, x, incx, NULL, 0);
}

static Status axpy(const Blas *blas, Element factor, Element type, int n, const void *alpha,
                   const void *x, int incx, void *y, int incy) {
    Routine routine = on_vectors(ROUTINE_SUM, type, n, x, incx, y, incy);
    routine.c = routine.b;
    routine.beta.value = 1;
    TRY(blas_factor(blas, "alpha", factor, alpha, &routine.alpha));
    return blas_submit(blas, &routine);
}

static Status scal(const Blas *blas, Element factor, Element type, int n, const void *alpha,
                   void *x, int incx) {
    Routine routine = on_vector(ROUTINE_SCALE, type, n, x, incx);
    TRY(blas_factor(blas, "alpha", factor, alpha, &routine.alpha));
    return blas_submit(blas, &routine);
}

static Status copy(const Blas *blas, Element type, int n, const void *x, int incx, void *y,
                   int incy) {
    size_t size = element_bytes(type);
    // A plain copy may move unwritten elements.
    if (n > 0 && incx == 1 && incy == 1) {
        Work work;
        TRY(work_of_copy((uintptr_t)y, (uintptr_t)x, n * size, COPY_DEVICE_TO_DEVICE, &work));
        return transfer_submit(&work, blas->stream, true);
    }
    Routine routine = on_vectors(ROUTINE_SUM, type, n, x, incx, y, incy);
    routine.c = routine.b;
    routine.alpha.value = 1;
    return blas_submit(blas, &routine);
}

static Status swap(const Blas *blas, Element type, int n, void *x, int incx, void *y, int incy) {
    Routine routine = on_vectors(ROUTINE_SWAP, type, n, x, incx, y, incy);
    return blas_submit(blas, &routine);
}

static Status rot(const Blas *blas, Element type, int n, void *x, int incx, void *y, int incy,
                  const void *c, const void *s) {
    Routine routine = on_vectors(ROUTINE_ROTATE, type, n, x, incx, y, incy);
    TRY(blas_factor(blas, "c", type, c, &routine.alpha));
    TRY(blas_factor(blas, "s", type, s, &routine.beta));
    return blas_submit(blas, &routine);
}

static Status dot(const Blas *blas, Element type, Transposition use, int n, const void *x, int incx,
                  const void *y, int incy, Element result_type, void *result) {
    Routine routine = on_vectors(ROUTINE_DOT, type, n, x, incx, y, incy);
    routine.use_a = use;
    return blas_submit_for(blas, &routine, result_type, result);
}

static Status measure(const Blas *blas, RoutineKind kind, Element type, int n, const void *x,
                      int incx, Element result_type, void *result) {
    Routine routine = on_vector(kind, type, n, x, incx);
    return blas_submit_for(blas, &routine, result_type, result);
}

#define MEASURE(name, kind, type, result_type)                                                     \
    EXPORT BlasStatus cublas##name##_v2(Blas *blas, int n, const void *x, int incx,                \
                                        void *result) {                                            \
        BLAS_HANDLE_CALL(blas, measure(blas, kind, type, n, x, incx, result_type, result));        \
    }
#define SCAL(name, factor, type)                                                                   \
    EXPORT BlasStatus cublas##name##_v2(Blas *blas, int n, const void *alpha, void *x, int incx) { \
        BLAS_HANDLE_CALL(blas, scal(blas, factor, type, n, alpha, x, incx));                       \
    }
#define DOT(name, type, use)                                                                       \
    EXPORT BlasStatus cublas##name##_v2(Blas *blas, int n, const void *x, int incx, const void *y, \
                                        int incy, void *result) {                                  \
        BLAS_HANDLE_CALL(blas, dot(blas, type, use, n, x, incx, y, incy, type, result));           \
    }

#define FOR_ANY(L, l, type, real)                                                                  \
    MEASURE(I##l##amax, ROUTINE_LARGEST, type, ELEMENT_I32)                                        \
    MEASURE(I##l##amin, ROUTINE_SMALLEST, type, ELEMENT_I32)                                       \
    SCAL(L##scal, type, type)                                                                      \
    EXPORT BlasStatus cublas##L##axpy_v2(Blas *blas, int n, const void *alpha, const void *x,      \
                                         int incx, void *y, int incy) {                            \
        BLAS_HANDLE_CALL(blas, axpy(blas, type, type, n, alpha, x, incx, y, incy));                \
    }                                                                                              \
    EXPORT BlasStatus cublas##L##copy_v2(Blas *blas, int n, const void *x, int incx, void *y,      \
                                         int incy) {                                               \
        BLAS_HANDLE_CALL(blas, copy(blas, type, n, x, incx, y, incy));                             \
    }                                                                                              \
    EXPORT BlasStatus cublas##L##swap_v2(Blas *blas, int n, void *x, int incx, void *y,            \
                                         int incy) {                                               \
        BLAS_HANDLE_CALL(blas, swap(blas, type, n, x, incx, y, incy));                             \
    }

#define FOR_REAL(L, l, type, real)                                                                 \
    FOR_ANY(L, l, type, real)                                                                      \
    MEASURE(L##nrm2, ROUTINE_NORM, type, type)                                                     \
    MEASURE(L##asum, ROUTINE_ABSOLUTE_SUM, type, type)                                             \
    DOT(L##dot, type, AS_STORED)                                                                   \
    EXPORT BlasStatus cublas##L##rot_v2(Blas *blas, int n, void *x, int incx, void *y, int incy,   \
                                        const void *c, const void *s) {                            \
        BLAS_HANDLE_CALL(blas, rot(blas, type, n, x, incx, y, incy, c, s));                        \
    }

#define FOR_COMPLEX(L, l, type, real)                                                              \
    FOR_ANY(L, l, type, real)                                                                      \
    DOT(L##dotu, type, AS_STORED)                                                                  \
    DOT(L##dotc, type, ADJOINT)

BLAS_REAL_TYPES(FOR_REAL)
BLAS_COMPLEX_TYPES(FOR_COMPLEX)
MEASURE(Scnrm2, ROUTINE_NORM, ELEMENT_C32, ELEMENT_F32)
MEASURE(Dznrm2, ROUTINE_NORM, ELEMENT_C64, ELEMENT_F64)
MEASURE(Scasum, ROUTINE_ABSOLUTE_SUM, ELEMENT_C32, ELEMENT_F32)
MEASURE(Dzasum, ROUTINE_ABSOLUTE_SUM, ELEMENT_C64, ELEMENT_F64)
SCAL(Csscal, ELEMENT_F32, ELEMENT_C32)
SCAL(Zdscal, ELEMENT_F64, ELEMENT_C64)

// Vectors of 16-bit floats are computed on in 32 bits.
static Element widened(Element type) { return element_is_half(type) ? ELEMENT_F32 : type; }

// `fit` says whether the call's other types go with that of its vector. As recorded on an H100.
static Status check_types(Element vector, bool fit) {
    if (!element_bytes(vector)) return call_unsupported("vectors of data type %d", vector);
    if (fit && vector != ELEMENT_I8 && vector != ELEMENT_I32) return STATUS_OK;
    return call_misuse(STATUS_NOT_SUPPORTED, "its data types do not go together");
}

EXPORT BlasStatus cublasAxpyEx(Blas *blas, int n, const void *alpha, Element alpha_type,
                               const void *x, Element x_type, int incx, void *y, Element y_type,
                               int incy, Element compute) {
    bool fit = y_type == x_type && alpha_type == compute && compute == widened(x_type);
    BLAS_HANDLE_CALL(blas, check_types(x_type, fit)
                               ?: axpy(blas, alpha_type, x_type, n, alpha, x, incx, y, incy));
}

EXPORT BlasStatus cublasScalEx(Blas *blas, int n, const void *alpha, Element alpha_type, void *x,
                               Element type, int incx, Element compute) {
    bool fit = alpha_type == compute && compute == widened(type);
    BLAS_HANDLE_CALL(blas,
                     check_types(type, fit) ?: scal(blas, alpha_type, type, n, alpha, x, incx));
}

EXPORT BlasStatus cublasDotEx(Blas *blas, int n, const void *x, Element x_type, int incx,
                              const void *y, Element y_type, int incy, void *result,
                              Element result_type, Element compute) {
    bool fit = y_type == x_type && result_type == x_type && compute == widened(x_type);
    BLAS_HANDLE_CALL(blas,
                     check_types(x_type, fit)
                         ?: dot(blas, x_type, AS_STORED, n, x, incx, y, incy, result_type, result));
}

EXPORT BlasStatus cublasNrm2Ex(Blas *blas, int n, const void *x, Element type, int incx,
                               void *result, Element result_type, Element compute) {
    bool fit = result_type == element_real(type) && compute == widened(result_type);
    BLAS_HANDLE_CALL(blas,
                     check_types(type, fit)
                         ?: measure(blas, ROUTINE_NORM, type, n, x, incx, result_type, result));
}
