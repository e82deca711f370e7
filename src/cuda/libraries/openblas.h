// The OpenBLAS routines behind cuBLAS. The library is opened on first use: it starts threads, and
// its names must not take the place of the program's own BLAS.
#pragma once
#include "device/call.h"

enum { CBLAS_COLUMN_MAJOR = 102, CBLAS_NO_TRANSPOSE = 111 };

typedef struct OpenBlas {
    void (*dgemm)(int order, int transpose_a, int transpose_b, int m, int n, int k, double alpha,
                  const double *a, int lda, const double *b, int ldb, double beta, double *c,
                  int ldc);
    void (*zgemm)(int order, int transpose_a, int transpose_b, int m, int n, int k,
                  const void *alpha, const void *a, int lda, const void *b, int ldb,
                  const void *beta, void *c, int ldc);
    double (*dnrm2)(int n, const double *x, int step);
    double (*dasum)(int n, const double *x, int step);
} OpenBlas;

extern OpenBlas openblas;

Status openblas_open(void); // reports its absence
