// What the driver API's functions share. Most of them hand their work to the runtime API, whose
// statuses and handles are the same.
#pragma once
#include "device/launch.h"

typedef enum Needs { NEEDS_NOTHING, NEEDS_INIT, NEEDS_CONTEXT } Needs;

Status driver_begin(const char *name, Needs needs); // as call_begin
bool driver_initialised(void);

#define DRIVER_CALL(needs)                                                                         \
    __attribute__((cleanup(call_end))) const Status call_begun = driver_begin(__func__, needs);    \
    if (call_begun) return call_begun

// Defines a driver function that takes the same arguments as a function of the runtime. These are
// at most six integers or pointers, so they travel in the same registers whatever their types.
#define SAME_AS_RUNTIME(name, runtime_name, needs)                                                 \
    Status runtime_##name(u64, u64, u64, u64, u64, u64) __asm__(#runtime_name);                    \
    EXPORT Status name(u64 a, u64 b, u64 c, u64 d, u64 e, u64 f) {                                 \
        DRIVER_CALL(needs);                                                                        \
        return runtime_##name(a, b, c, d, e, f);                                                   \
    }

// The memory at this address goes when the current context is destroyed.
void context_adopt(u64 address);
