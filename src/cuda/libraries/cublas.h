// What the cuBLAS calls share: the handle, and the way from a call to its routine.
#pragma once
#include "cuda/libraries/routine.h"
#include "device/stream.h"

// Numbered as cublasStatus_t.
typedef enum BlasStatus {
    BLAS_SUCCESS = 0,
    BLAS_NOT_INITIALIZED = 1,
    BLAS_INVALID_VALUE = 7,
    BLAS_MAPPING_ERROR = 11,
    BLAS_EXECUTION_FAILED = 13,
    BLAS_NOT_SUPPORTED = 15,
} BlasStatus;

typedef struct Blas {
    Handle handle;
    Stream *stream;
    u64 workspace;    // from cublasSetWorkspace, or 0
    int pointer_mode; // 1 if factors and results are in device memory
    int math_mode, atomics_mode;
} Blas;

BlasStatus blas_status(Status status);

// The whole body of an exported function: `body` gives a Status, under the API lock.
#define BLAS_CALL(body)                                                                            \
    CALL_SCOPE(call_begin(__func__, CALL_DEVICE));                                                 \
    return blas_status(call_begun ? call_begun : (body))
#define BLAS_HANDLE_CALL(blas, body)                                                               \
    BLAS_CALL(handle_is(blas, HANDLE_BLAS) ? (body) : blas_bad_handle(blas))

Status blas_bad_handle(const Blas *blas);

// `pointer` is to the host's or the device's memory, as the handle's pointer mode says.
Status blas_factor(const Blas *blas, const char *name, Element type, const void *pointer,
                   BlasFactor *factor);
Status blas_submit(const Blas *blas, Routine *routine);
// The same for a routine that gives one number; like cuBLAS, it waits if that is for the host.
Status blas_submit_for(const Blas *blas, Routine *routine, Element type, void *result);

static inline Matrix blas_vector(const char *name, Element type, const void *x, int n, int step) {
    return (Matrix){name, (uintptr_t)x, type, .rows = 1, .columns = MAX(n, 0), .step = step};
}

// Expands X(LETTER, letter, TYPE, REAL) for each precision. REAL is the type of a magnitude.
#define BLAS_REAL_TYPES(X) X(S, s, ELEMENT_F32, ELEMENT_F32) X(D, d, ELEMENT_F64, ELEMENT_F64)
#define BLAS_COMPLEX_TYPES(X) X(C, c, ELEMENT_C32, ELEMENT_F32) X(Z, z, ELEMENT_C64, ELEMENT_F64)
