// Where the bytes of allocations are: in this process (local.c), on a GPU (remote.c), or in a saved
// launch (saved.c). The rest of warpgrind sees only memory.h, whose functions ask the backend that
// is in use.
#pragma once
#include "memory/memory.h"

typedef struct MemoryBackend {
    // True if an allocation's `data` is the program's memory itself. False if it is only a copy,
    // and something else, such as a GPU, performs the program's copies and memsets.
    bool holds_bytes;

    // Makes a live allocation with shadows; NULL on failure. `base` is given only for
    // MEMORY_REGISTERED. A backend may pass the request on to the local one.
    Allocation *(*allocate)(const Allocation *wanted);
    void (*release)(Allocation *allocation); // one whose `backend` is this one
    Allocation *(*near)(u64 address);        // for an address outside the local reservation
    bool (*host_can_read)(u64 address);      // for an address that is mapped in this process
    void (*each)(AllocationVisitor *visit, void *context);
    // Optional. Whether it was the host's memory in a process that is gone.
    bool (*was_host)(u64 address);
    // These may be NULL. They serve memory_own_near, outside the local reservation, and
    // memory_refresh.
    Allocation *(*own_near)(u64 address);
    void (*refresh)(Allocation *allocation);
} MemoryBackend;

extern const MemoryBackend local_memory; // the one in use at first

void memory_use_backend(const MemoryBackend *chosen); // before the first allocation
// memory_allocate and its kin are short for this.
Allocation *memory_make(Allocation wanted);

// It is told of each address that memory_near is asked about, on the asking thread, before that
// thread can touch what was found.
typedef void MemoryWatcher(u64 address, Allocation *found);
void memory_watch(MemoryWatcher *chosen); // NULL for none
