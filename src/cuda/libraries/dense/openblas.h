// The BLAS and LAPACK routines of OpenBLAS. The library is opened on first use: it starts threads,
// and its names must not take the place of the program's own BLAS.
#pragma once
#include "cuda/libraries/dense/matrix.h"

Status openblas_open(void); // reports its absence

// A routine of the Fortran interface, which takes the address of each argument.
typedef void (*Fortran)();
Fortran openblas_routine(const char *name);

// Calls one of two routines: the first for a real matrix. Fortran also wants the length of each
// argument that is a letter, after all the others; none has more than four.
#define FORTRAN(dense, real_name, complex_name, ...)                                               \
    openblas_routine((dense).parts == 2 ? #complex_name "_" : #real_name "_")(                     \
        __VA_ARGS__, (size_t)1, (size_t)1, (size_t)1, (size_t)1)
#define INTEGER(value) (&(int){(int)(value)})
// A matrix and its leading dimension.
#define MATRIX(dense) (dense).values, INTEGER(MAX((dense).rows, 1))

static inline const char *use_letter(Transposition use, HostMatrix dense) {
    return !use ? "N" : use == ADJOINT && dense.parts == 2 ? "C" : "T";
}

static inline const char *triangle_letter(const Matrix *matrix) {
    return matrix->upper ? "U" : "L";
}

// c = alpha op(a) op(b) + beta c. If beta is 0, what c held does not matter.
void dense_multiply(double complex alpha, HostMatrix a, Transposition use_a, HostMatrix b,
                    Transposition use_b, double complex beta, HostMatrix c);
double dense_norm(HostMatrix vector);
