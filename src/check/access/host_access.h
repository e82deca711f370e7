// The host's own accesses to memory that CUDA gave it, and those that are out of bounds.
#pragma once
#include "check/streams/footprint.h"

typedef struct HostAccess {
    u64 address, size; // it touches at least these bytes
    Touch touch;       // TOUCH_READ or TOUCH_WRITE
    bool faulted;      // it is an instruction, and we are in the signal handler; else a call
    bool is_scalar;    // one number, rather than bytes that are only moved or searched
} HostAccess;

// After this, the stack of a fault is the interpreter's if the thread has one.
void host_access_watch_scripts(StackId (*stack)(void));
StackId host_access_stack(const HostAccess *access);

// The access crashes: it is to device memory, to freed memory, or far outside the allocation.
void host_access_report_crash(const Allocation *allocation, const HostAccess *access);
// For a live allocation. Reports an access that goes past its end, but not past its last page.
void host_access_check_bounds(const Allocation *allocation, const HostAccess *access);
// At the end of its life: reports stores there that were not seen when they happened.
void host_access_check_slack(const Allocation *allocation, Occasion occasion);
