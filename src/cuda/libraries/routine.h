// What a cuBLAS call computes. Each is one of a few routines over matrices, done in double
// precision and rounded once to the result's type.
#pragma once
#include "cuda/libraries/matrix.h"

#include <complex.h>

// Numbered as cublasOperation_t.
typedef enum Transposition { AS_STORED, TRANSPOSED, ADJOINT } Transposition;

typedef enum RoutineKind {
    ROUTINE_PRODUCT, // c = alpha op(a) op(b) + beta c
    ROUTINE_SUM,     // c = alpha op(a) + beta op(b)
    ROUTINE_SCALE,   // a = alpha a; unlike a sum, this keeps a NaN when alpha is 0
    ROUTINE_ROTATE,  // a, b = alpha a + beta b, alpha b - beta a
    ROUTINE_SWAP,    // a, b = b, a
    ROUTINE_DOT,     // these give one number, from vectors
    ROUTINE_NORM,
    ROUTINE_ABSOLUTE_SUM,
    ROUTINE_LARGEST, // the position, from 1
    ROUTINE_SMALLEST,
} RoutineKind;

// A factor: known when the call is made, or read from device memory when it runs.
typedef struct BlasFactor {
    double complex value;
    Matrix cell; // its name is NULL if the value is known
} BlasFactor;

typedef struct Routine {
    RoutineKind kind;
    BlasFactor alpha, beta;
    Matrix a, b, c;
    Transposition use_a, use_b; // for ROUTINE_DOT, ADJOINT conjugates `a`
    int batch;
    u64 workspace;     // the program's own, which the call may use; or 0
    void *host_result; // where the one number goes, instead of `c`
} Routine;

// Work.routine; `data` is a Routine.
bool routine_run(const void *data, Footprint *footprint, Occasion occasion);
