// The calls of cuBLAS and cuRAND that the GPU engine follows. host/library_wraps.c leads the
// program's calls here.
#pragma once
#include "base/vec.h"
#include "memory/memory.h"

// On x86-64, any of these functions can be called as this one.
enum { REGISTER_ARGUMENTS = 6, STACK_ARGUMENTS = 18 };
typedef struct AnyStack {
    u64 words[STACK_ARGUMENTS];
} AnyStack;
typedef int AnyFunction(u64 a, u64 b, u64 c, u64 d, u64 e, u64 f, double x, double y,
                        AnyStack rest);

typedef struct AnyArguments {
    u64 words[REGISTER_ARGUMENTS + STACK_ARGUMENTS];
    double reals[2];
} AnyArguments;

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
