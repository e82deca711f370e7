// cuBLAS's handles, their settings, and its copies.
#include "cuda/libraries/cublas.h"
#include "cuda/common/api.h"
#include "cuda/libraries/openblas.h"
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

Status blas_bad_handle(const Blas *blas) {
    handle_check(blas, HANDLE_BLAS);
    return STATUS_INITIALIZATION_ERROR;
}

static bool host_can_read(const void *pointer) {
    const Allocation *allocation = memory_near((uintptr_t)pointer);
    return !allocation || memory_host_visible(allocation);
}

static Status check_host_scalar(const char *name, const void *pointer) {
    REQUIRE(pointer, "its `%s` argument is a null pointer", name);
    if (host_can_read(pointer)) return STATUS_OK;
    Finding *finding = call_finding(
        FINDING_DEVICE_POINTER, "`%s` points to device memory, but the host must reach it", name);
    finding_help(finding, "pass a host variable, or first call cublasSetPointerMode(handle, "
                          "CUBLAS_POINTER_MODE_DEVICE)");
    return call_send(finding, STATUS_INVALID_VALUE);
}

Status blas_factor(const Blas *blas, const char *name, Element type, const void *pointer,
                   BlasFactor *factor) {
    if (blas->pointer_mode) {
        factor->cell = blas_vector(name, type, pointer, 1, 1);
        return STATUS_OK;
    }
    TRY(check_host_scalar(name, pointer));
    double parts[2] = {0};
    elements_read(type, pointer, 1, parts);
    factor->value = __builtin_complex(parts[0], parts[1]);
    return STATUS_OK;
}

static Status check_devices(const Blas *blas, const Routine *routine) {
    const Device *device = device_current();
    if (blas->handle.device != device->index) {
        Finding *finding = call_finding(FINDING_API_ERROR,
                                        "the handle belongs to device %d, but device %d is current",
                                        blas->handle.device, device->index);
        finding_at_host(finding, "allocation", blas->handle.created.stack, "created here");
        finding_help(finding, "create a handle for each device, after cudaSetDevice");
        return call_send(finding, STATUS_INVALID_RESOURCE_HANDLE);
    }
    const Launch like_a_kernel = {.device = device->index, .peers = device->peers};
    const Matrix *operands[] = {&routine->a, &routine->b, &routine->c};
    for (size_t i = 0; device_count() > 1 && i < COUNT_OF(operands); i++) {
        const Allocation *allocation = allocation_at(operands[i]->address);
        if (allocation && operands[i]->columns && !launch_reaches(&like_a_kernel, allocation))
            return call_misuse(STATUS_ILLEGAL_ADDRESS,
                               "%s is on device %d, which device %d may not access",
                               operands[i]->name, allocation->device, device->index);
    }
    return STATUS_OK;
}

Status blas_submit(const Blas *blas, Routine *routine) {
    TRY(check_devices(blas, routine));
    TRY(openblas_open());
    Work work = work_new(WORK_ROUTINE);
    work.routine = routine_run;
    work.data = routine;
    work.data_size = sizeof *routine;
    return stream_submit(blas->stream, &work);
}

Status blas_submit_for(const Blas *blas, Routine *routine, Element type, void *result) {
    routine->c = blas_vector("result", type, result, 1, 1);
    if (blas->pointer_mode) return blas_submit(blas, routine);
    TRY(check_host_scalar("result", result));
    TRY(api_stream_synchronize(blas->stream)); // fails during a capture
    routine->host_result = result;
    TRY(blas_submit(blas, routine));
    return api_stream_synchronize(blas->stream);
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
    wait_for_device(blas->handle.device);
    return destroy(blas);
}

EXPORT BlasStatus cublasCreate_v2(Blas **blas) { BLAS_CALL(create(blas)); }
EXPORT BlasStatus cublasDestroy_v2(Blas *blas) { BLAS_HANDLE_CALL(blas, wait_and_destroy(blas)); }
EXPORT BlasStatus cublasLtCreate(Blas **blas) { BLAS_CALL(create(blas)); }
EXPORT BlasStatus cublasLtDestroy(Blas *blas) { BLAS_HANDLE_CALL(blas, destroy(blas)); }

static Status set_stream(Blas *blas, Stream *stream) {
    Stream *found = stream;
    TRY(stream_find(&found));
    blas->stream = stream;
    blas->workspace = 0;
    return STATUS_OK;
}

static Status get_stream(const Blas *blas, Stream **stream) {
    REQUIRE_POINTER(stream);
    *stream = blas->stream;
    return STATUS_OK;
}

EXPORT BlasStatus cublasSetStream_v2(Blas *blas, Stream *stream) {
    BLAS_HANDLE_CALL(blas, set_stream(blas, stream));
}

EXPORT BlasStatus cublasGetStream_v2(Blas *blas, Stream **stream) {
    BLAS_HANDLE_CALL(blas, get_stream(blas, stream));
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

MODE(PointerMode_v2, pointer_mode, 1)
MODE(MathMode, math_mode, 0x1f)
MODE(AtomicsMode, atomics_mode, 1)

static Status set_workspace(Blas *blas, const void *workspace, size_t size) {
    const Allocation *allocation = memory_near((uintptr_t)workspace);
    REQUIRE(!workspace || !size ||
                (allocation && memory_holds(allocation, (uintptr_t)workspace, size)),
            "the workspace is not %zu bytes of device memory", size);
    blas->workspace = size ? (uintptr_t)workspace : 0;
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
