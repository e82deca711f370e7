// The frames behind a StackId.
#pragma once
#include "finding/finding.h"

typedef struct HostFrame {
    const char *module; // path of the ELF file
    u64 address;        // within that file, inside the call or the faulting instruction
} HostFrame;

// A name that goes with a stack into every finding that shows it; see finding/labels.h.
typedef struct StackLabel {
    const char *kind, *text;
    u64 number;
    const struct StackLabel *next;
} StackLabel;

// The stack with one more label, whose text is copied. A program may make up names without end, so
// a stack that has been given too many is returned as it is.
StackId stack_with_label(StackId stack, const char *kind, const char *text, u64 number);
const StackLabel *stack_label(StackId stack); // the last one, or NULL

// A stack of an interpreter, known by its source lines. It has no host frames.
StackId stack_of_script(const Place *innermost);
const Place *stack_script(StackId stack); // NULL for a native stack

// Innermost first; they are never freed.
const HostFrame *stack_frames(StackId stack, u32 *count);
// Any address of the process as one in a module's file. The module is NULL if it is in none.
HostFrame stack_place_in_module(u64 address);
