// The objects to which the program holds pointers. Each starts with a Handle, and is remembered for
// a long while after it is destroyed, so that a stale pointer is reported with its history.
#pragma once
#include "device/call.h"

typedef enum HandleKind {
    HANDLE_CONTEXT,
    HANDLE_LIBRARY,
    HANDLE_FUNCTION,
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_ARRAY,
    HANDLE_MIPMAP,
    HANDLE_POOL,
    HANDLE_GRAPH,
    HANDLE_NODE,
    HANDLE_EXECUTABLE,
    HANDLE_USER_OBJECT,
    HANDLE_LINK,
    HANDLE_BLAS,
    HANDLE_LT_LAYOUT,
    HANDLE_LT_PRODUCT,
    HANDLE_LT_TRANSFORM,
    HANDLE_LT_PREFERENCE,
    HANDLE_FFT_PLAN,
    HANDLE_FFT_DATA,
    HANDLE_SOLVER,
    HANDLE_SOLVER_SETTINGS,
    HANDLE_SPARSE,
    HANDLE_SPARSE_MATRIX,
    HANDLE_SPARSE_VECTOR,
    HANDLE_DENSE_MATRIX,
    HANDLE_DENSE_VECTOR,
    HANDLE_MATRIX_STYLE,
    HANDLE_SPARSE_PLAN,
    HANDLE_CONDITION,
    HANDLE_GENERATOR,
    HANDLE_DNN,
    HANDLE_LOG_CALLBACK,
    HANDLE_PHYSICAL_MEMORY,
    HANDLE_KIND_COUNT,
} HandleKind;

typedef struct Handle {
    HandleKind kind;
    u64 serial;                  // rises with each new object
    int device;                  // the one that was current when it was made
    Occasion created, destroyed; // destroyed.call is NULL while it lives
} Handle;

void *handle_new(HandleKind kind, size_t size); // zeroed, but for its Handle
void handle_destroy(void *object);              // release its other memory first

bool handle_known(const void *pointer);               // of any kind, alive or not
bool handle_is(const void *pointer, HandleKind kind); // and alive
// Reports a pointer that is null, destroyed or not of this kind.
Status handle_check(const void *pointer, HandleKind kind);

// Visits the live objects of a kind, oldest first. The visitor may destroy them.
void handle_each(HandleKind kind, void (*visit)(void *object, void *context), void *context);
