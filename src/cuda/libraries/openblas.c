#include "cuda/libraries/openblas.h"

#include <dlfcn.h>

OpenBlas openblas;

Status openblas_open(void) {
    if (openblas.dgemm) return STATUS_OK;
    void *library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
    if (!library) return call_unsupported("cuBLAS without OpenBLAS installed (%s)", dlerror());
    openblas = (OpenBlas){dlsym(library, "cblas_dgemm"), dlsym(library, "cblas_zgemm"),
                          dlsym(library, "cblas_dnrm2"), dlsym(library, "cblas_dasum")};
    return STATUS_OK;
}
