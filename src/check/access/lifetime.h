// Checked frees, leaks, pools, and the host's own accesses to memory that it may not touch.
// Thread-safe.
#pragma once
#include "check/streams/order.h"

// Call once, before the first allocation. Installs the handler that turns the host's faults in
// warpgrind's memory into findings; other faults go to the program's own handler.
void lifetime_watch_host(void);

#define MEMORY_KIND_BIT(kind) (1U << (kind))

// cudaFree, cudaFreeHost or cudaHostUnregister, after its wait. `kinds` has a MEMORY_KIND_BIT for
// each kind that this call may free. Returns false after reporting an invalid free. The caller
// handles a null pointer.
bool lifetime_free(u64 address, u32 kinds, Occasion occasion);

// free in a kernel; NULL after a report. The allocation is dead at once, but other workers may be
// using its bytes, so the engine releases it when the launch has ended.
Allocation *lifetime_free_in_kernel(u64 address, Occasion occasion);
void lifetime_end(Allocation *allocation, Occasion occasion); // the same, unchecked
void lifetime_release(Allocation *allocation);
// Between those two: a pool gives the memory to a new owner, who writes it in this queue.
void lifetime_reused_on(Queue *queue, Allocation *allocation, Occasion occasion);

// cudaMallocAsync, after memory_allocate, and cudaFreeAsync.
void lifetime_allocated_on(Queue *queue, Allocation *allocation);
bool lifetime_free_on(Queue *queue, u64 address, Occasion occasion);

// cudaDeviceReset: reports the device's leaks, then frees all its memory but variables.
void lifetime_reset_device(int device, Occasion occasion);
// At exit, after the program's own destructors.
void lifetime_report_leaks(void);
