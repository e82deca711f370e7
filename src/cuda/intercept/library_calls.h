// The calls of cuBLAS and cuRAND that the GPU engine follows. host/library_wraps.c leads the
// program's calls here.
#pragma once
#include "base/vec.h"
#include "cuda/intercept/any_call.h"
#include "memory/memory.h"

typedef struct LibraryFunction {
    const char *name;
    // NULL if it is only used, and then its address goes to `kept_in`.
    int (*follow)(const struct LibraryFunction *function, const AnyArguments *given);
    void *kept_in;
    const void *real, *model; // the library's, and warpgrind's own
} LibraryFunction;

typedef VEC(LibraryFunction) LibraryFunctions;

LibraryFunctions cublas_functions(void);
LibraryFunctions curand_functions(void);

int library_call(const LibraryFunction *function, const AnyArguments *given, const void *caller);
// Whether this thread is in such a call; and whether that will say what it does to the allocation.
bool library_call_is_followed(void);
bool library_call_explains(const Allocation *allocation);

// If this thread is in such a call in a stream that is being captured: a lasting copy of its
// arguments, for the note of each node. Else NULL.
const AnyArguments *library_call_being_captured(void);
// The last of those nodes has been issued. This gives the model the call's own work.
struct Graph;
struct GpuStream;
void library_call_replay(const struct Graph *work, struct GpuStream *stream);
