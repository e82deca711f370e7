// What the cuBLAS calls share: the handle, and the way from a call to its routine.
#pragma once
#include "cuda/libraries/dense/routine.h"

// Numbered as cublasStatus_t.
typedef enum BlasStatus {
    BLAS_SUCCESS = 0,
    BLAS_NOT_INITIALIZED = 1,
    BLAS_INVALID_VALUE = 7,
    BLAS_MAPPING_ERROR = 11,
    BLAS_EXECUTION_FAILED = 13,
    BLAS_NOT_SUPPORTED = 15,
} BlasStatus;

// cuBLASLt's handles are the same.
typedef struct Blas {
    Session session;
    Workspace workspace; // from cublasSetWorkspace
    int math_mode, atomics_mode;
} Blas;

BlasStatus blas_status(Status status);
Status blas_check(const Blas *blas);

#define BLAS_CALL(body) LIBRARY_CALL(blas_status, body)
#define BLAS_HANDLE_CALL(blas, body) BLAS_CALL(blas_check(blas) ?: (body))

typedef struct BlasFunction {
    const char *name;
    const void *function;
} BlasFunction;

// Defines a function whose first parameter is the handle, `blas`, and lists it for the GPU engine.
#define BLAS_FUNCTION(name, body, ...)                                                             \
    EXPORT BlasStatus cublas##name(Blas *blas, __VA_ARGS__) { BLAS_HANDLE_CALL(blas, body); }      \
    __attribute__((used, section("blas_functions"))) static const BlasFunction listed_##name = {   \
        "cublas" #name, (const void *)cublas##name};
// Expands X(name, Int, ...) for a call and for its form with 64-bit sizes.
#define BOTH_WIDTHS(X, name, ...) X(name, int, __VA_ARGS__) X(name##_64, i64, __VA_ARGS__)

// A call's alpha and beta, in the host's or the device's memory as the pointer mode says.
typedef struct BlasFactors {
    Element type;
    const void *alpha, *beta;
    Element beta_type;
} BlasFactors;

static inline BlasFactors blas_factors(Element type, const void *alpha, const void *beta) {
    return (BlasFactors){type, alpha, beta, type};
}

// For a routine that has no beta. It must be given a value of its own.
#define NO_BETA ((const void *)&blas_no_beta)
extern const char blas_no_beta;

// Adds the factors to the routine and submits it, unless its result `c` is empty.
Status blas_submit(const Blas *blas, Routine *routine, BlasFactors factors);

// `side` is a cublasSideMode_t.
static inline Status blas_check_side(int side) {
    REQUIRE(side == 0 || side == 1, "%d is no cublasSideMode_t", side);
    return STATUS_OK;
}

static inline Status blas_check_increments(Matrix x, Matrix y) {
    REQUIRE(x.step && y.step, "the increment of %s is 0", x.step ? y.name : x.name);
    return STATUS_OK;
}

// The type in which a cublasComputeType_t computes, if there is such a one.
bool blas_arithmetic(int compute, Element *type);
// Whether cuBLAS has a product of matrices of one type that gives another in this arithmetic.
bool blas_computes(Element arithmetic, Element in, Element out);
// Whether warpgrind knows what cuBLAS's calls with a choice of types make of this one.
bool blas_knows(Element type);
