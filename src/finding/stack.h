// The frames behind a StackId.
#pragma once
#include "finding/finding.h"

typedef struct HostFrame {
    const char *module; // path of the ELF file
    u64 address;        // within that file, inside the call or the faulting instruction
} HostFrame;

// A stack of an interpreter, known by its source lines. It has no host frames.
StackId stack_of_script(const Place *innermost);
const Place *stack_script(StackId stack); // NULL for a native stack

// Innermost first; they are never freed.
const HostFrame *stack_frames(StackId stack, u32 *count);
// Any address of the process as one in a module's file. The module is NULL if it is in none.
HostFrame stack_place_in_module(u64 address);
