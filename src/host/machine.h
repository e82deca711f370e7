// What a signal handler needs to know of the processor. Only x86-64 is known well.
#pragma once
#include "check/access/host_access.h"

#include <signal.h>

typedef struct MemoryFault {
    HostAccess access;
    u64 instruction; // its address
    bool sweeps;     // it goes on through the bytes that follow, as a long copy or a search does
    bool is_atomic;
} MemoryFault;

MemoryFault machine_read_fault(const siginfo_t *info, const ucontext_t *context);

// Makes the interrupted code raise SIGTRAP after each instruction, or no longer. Returns whether
// that is a change.
bool machine_set_stepping(ucontext_t *context, bool stepping);
bool machine_can_step(void);
