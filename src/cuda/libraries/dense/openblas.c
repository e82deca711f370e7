#include "cuda/libraries/dense/openblas.h"

#include <dlfcn.h>

static void *library;
static Fortran gemms[2]; // looked up once, since small products come by the million

Fortran openblas_routine(const char *name) { return (Fortran)dlsym(library, name); }

Status openblas_open(void) {
    if (library) return STATUS_OK;
    void *opened = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
    if (!opened || !dlsym(opened, "zgesvd_"))
        return call_unsupported("%s without OpenBLAS and its LAPACK installed (%s)",
                                call_occasion().call, dlerror());
    library = opened;
    gemms[0] = openblas_routine("dgemm_");
    gemms[1] = openblas_routine("zgemm_");
    return STATUS_OK;
}

// The address of a complex number is that of its real part too.
void dense_multiply(double complex alpha, HostMatrix a, Transposition use_a, HostMatrix b,
                    Transposition use_b, double complex beta, HostMatrix c) {
    gemms[c.parts - 1](use_letter(use_a, c), use_letter(use_b, c), &c.rows, &c.columns,
                       use_a ? &a.rows : &a.columns, &alpha, MATRIX(a), MATRIX(b), &beta, MATRIX(c),
                       (size_t)1, (size_t)1);
}

double dense_norm(HostMatrix vector) {
    double (*norm)(int, const double *, int) = dlsym(library, "cblas_dnrm2");
    return norm(vector.rows * (int)vector.parts, vector.values, 1);
}
