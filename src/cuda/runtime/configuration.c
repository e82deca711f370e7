// nvcc turns <<<...>>> into a push of the configuration, and the kernel's host function pops it.
#include "cuda/table/types.h"

enum { DEEPEST_CONFIGURATIONS = 64 };

typedef struct Configuration {
    Dim3 grid, block;
    size_t dynamic_shared;
    Stream *stream;
} Configuration;

// It is a stack, since a launch's arguments may launch kernels themselves.
static _Thread_local Configuration configurations[DEEPEST_CONFIGURATIONS];
static _Thread_local u32 depth;

EXPORT u32 __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t dynamic_shared,
                                       Stream *stream) {
    configurations[depth++ % DEEPEST_CONFIGURATIONS] =
        (Configuration){grid, block, dynamic_shared, stream};
    return 0;
}

EXPORT Status __cudaPopCallConfiguration(Dim3 *grid, Dim3 *block, size_t *dynamic_shared,
                                         Stream **stream) {
    if (!depth) {
        CALL_SCOPE(call_begin(__func__, CALL_RUNTIME));
        return call_misuse(STATUS_MISSING_CONFIGURATION, "a kernel was called without <<<...>>>");
    }
    const Configuration *top = &configurations[--depth % DEEPEST_CONFIGURATIONS];
    *grid = top->grid;
    *block = top->block;
    *dynamic_shared = top->dynamic_shared;
    *stream = top->stream;
    return STATUS_OK;
}
