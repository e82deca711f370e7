// cuBLAS's handles, their settings, and its copies.
#include "cuda/common/api.h"
#include "cuda/libraries/cublas/cublas.h"
#include "device/waiting.h"

BlasStatus blas_status(Status status) {
    switch (status) {
    case STATUS_OK: return BLAS_SUCCESS;
    case STATUS_INITIALIZATION_ERROR: return BLAS_NOT_INITIALIZED;
    case STATUS_INVALID_VALUE: return BLAS_INVALID_VALUE;
    case STATUS_INVALID_PITCH_VALUE: return BLAS_MAPPING_ERROR;
    case STATUS_NOT_SUPPORTED: return BLAS_NOT_SUPPORTED;
    default: return BLAS_EXECUTION_FAILED;
    }
}

Status blas_check(const Blas *blas) {
    return session_check(blas, HANDLE_BLAS) ? STATUS_INITIALIZATION_ERROR : STATUS_OK;
}

const char blas_no_beta;

Status blas_submit(const Blas *blas, Routine *routine, BlasFactors factors) {
    if (!routine->c.rows || !routine->c.columns) return STATUS_OK;
    if (blas->session.is_dry && routine->a.indirect)
        return STATUS_NOT_SUPPORTED; // the pointers are on the GPU
    bool on_device = blas->session.pointer_mode;
    TRY(multiplier_at(on_device, "alpha", factors.type, factors.alpha, &routine->alpha));
    if (factors.beta != NO_BETA)
        TRY(multiplier_at(on_device, "beta", factors.beta_type, factors.beta, &routine->beta));
    return TASK_SUBMIT(&blas->session, routine);
}

static Status create(Blas **blas) {
    REQUIRE(blas, "its `handle` argument is a null pointer");
    device_current();
    *blas = handle_new(HANDLE_BLAS, sizeof **blas);
    return STATUS_OK;
}

static Status destroy(Blas *blas) {
    handle_destroy(blas);
    return STATUS_OK;
}

static Status wait_and_destroy(Blas *blas) {
    wait_for_device(blas->session.handle.device);
    return destroy(blas);
}

EXPORT BlasStatus cublasCreate_v2(Blas **blas) { BLAS_CALL(create(blas)); }
EXPORT BlasStatus cublasDestroy_v2(Blas *blas) { BLAS_HANDLE_CALL(blas, wait_and_destroy(blas)); }
EXPORT BlasStatus cublasLtCreate(Blas **blas) { BLAS_CALL(create(blas)); }
EXPORT BlasStatus cublasLtDestroy(Blas *blas) { BLAS_HANDLE_CALL(blas, destroy(blas)); }

static Status set_stream(Blas *blas, Stream *stream) {
    TRY(session_set_stream(&blas->session, stream));
    blas->workspace = (Workspace){0};
    return STATUS_OK;
}

EXPORT BlasStatus cublasSetStream_v2(Blas *blas, Stream *stream) {
    BLAS_HANDLE_CALL(blas, set_stream(blas, stream));
}

EXPORT BlasStatus cublasGetStream_v2(Blas *blas, Stream **stream) {
    BLAS_HANDLE_CALL(blas, session_get_stream(&blas->session, stream));
}

static Status set_mode(int *setting, int mode, int known) {
    REQUIRE(!(mode & ~known), "%d is not a mode", mode);
    *setting = mode;
    return STATUS_OK;
}

static Status get_mode(int setting, int *mode) {
    REQUIRE_POINTER(mode);
    *mode = setting;
    return STATUS_OK;
}

#define MODE(name, field, known)                                                                   \
    EXPORT BlasStatus cublasSet##name(Blas *blas, int mode) {                                      \
        BLAS_HANDLE_CALL(blas, set_mode(&blas->field, mode, known));                               \
    }                                                                                              \
    EXPORT BlasStatus cublasGet##name(Blas *blas, int *mode) {                                     \
        BLAS_HANDLE_CALL(blas, get_mode(blas->field, mode));                                       \
    }

MODE(PointerMode_v2, session.pointer_mode, 1)
MODE(MathMode, math_mode, 0x1f)
MODE(AtomicsMode, atomics_mode, 1)

static Status set_workspace(Blas *blas, const void *workspace, size_t size) {
    const Allocation *allocation = memory_near((uintptr_t)workspace);
    REQUIRE(!workspace || !size ||
                (allocation && memory_holds(allocation, (uintptr_t)workspace, size)),
            "the workspace is not %zu bytes of device memory", size);
    blas->workspace = (Workspace){(uintptr_t)workspace, workspace ? size : 0};
    return STATUS_OK;
}

EXPORT BlasStatus cublasSetWorkspace_v2(Blas *blas, void *workspace, size_t size) {
    BLAS_HANDLE_CALL(blas, set_workspace(blas, workspace, size));
}

typedef struct BlasCopy {
    CopyDirection direction;
    bool asynchronous;
    Stream *stream;
} BlasCopy;

static Status copy_matrix(int rows, int columns, int size, const void *from, int from_step,
                          void *to, int to_step, BlasCopy how) {
    REQUIRE(rows >= 0 && columns >= 0, "its count of elements is negative");
    REQUIRE(size > 0, "its element size is %d", size);
    REQUIRE(from_step > 0 && to_step > 0, "its increments or leading dimensions are %d and %d",
            from_step, to_step);
    size_t width = (size_t)rows * size;
    size_t from_pitch = (size_t)from_step * size, to_pitch = (size_t)to_step * size;
    if (from_pitch == width && to_pitch == width) {
        from_pitch = to_pitch = width *= columns;
        columns = 1;
    }
    Work work;
    Status status = work_of_rows(side_in_memory(to, to_pitch), side_in_memory(from, from_pitch),
                                 width, columns, how.direction, &work);
    if (!status) status = transfer_submit(&work, how.stream, how.asynchronous);
    return status ? STATUS_INVALID_PITCH_VALUE : STATUS_OK;
}

#define COPIES(verb, direction)                                                                    \
    EXPORT BlasStatus cublas##verb##Vector(int n, int size, const void *x, int incx, void *y,      \
                                           int incy) {                                             \
        BLAS_CALL(copy_matrix(1, n, size, x, incx, y, incy, (BlasCopy){direction, false, NULL}));  \
    }                                                                                              \
    EXPORT BlasStatus cublas##verb##VectorAsync(int n, int size, const void *x, int incx, void *y, \
                                                int incy, Stream *stream) {                        \
        BLAS_CALL(copy_matrix(1, n, size, x, incx, y, incy, (BlasCopy){direction, true, stream})); \
    }                                                                                              \
    EXPORT BlasStatus cublas##verb##Matrix(int m, int n, int size, const void *a, int lda,         \
                                           void *b, int ldb) {                                     \
        BLAS_CALL(copy_matrix(m, n, size, a, lda, b, ldb, (BlasCopy){direction, false, NULL}));    \
    }                                                                                              \
    EXPORT BlasStatus cublas##verb##MatrixAsync(int m, int n, int size, const void *a, int lda,    \
                                                void *b, int ldb, Stream *stream) {                \
        BLAS_CALL(copy_matrix(m, n, size, a, lda, b, ldb, (BlasCopy){direction, true, stream}));   \
    }

COPIES(Set, COPY_HOST_TO_DEVICE)
COPIES(Get, COPY_DEVICE_TO_HOST)
