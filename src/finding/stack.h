// The frames behind a StackId.
#pragma once
#include "finding/finding.h"

typedef struct HostFrame {
    const char *module; // path of the ELF file
    u64 address;        // within that file, inside the call or the faulting instruction
} HostFrame;

// Innermost first; they are never freed.
const HostFrame *stack_frames(StackId stack, u32 *count);
