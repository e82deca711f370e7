// Turns the bytes of variables and arguments into the values that a finding carries.
#pragma once
#include "check/init/origin.h"
#include "code/ptx/debug.h"

enum { SHOWN_VARIABLE_BYTES = 160 };

// The first bytes of a variable.
typedef struct VariableBytes {
    u8 bytes[SHOWN_VARIABLE_BYTES];
    bool known[SHOWN_VARIABLE_BYTES];
} VariableBytes;

// Adds a value like `form` for each number and pointer in the variable, as in "box.width".
void values_add(NamedValues *values, NamedValue form, const DebugEntry *type,
                const VariableBytes *bytes);

// Adds a launch's shape and arguments to the location that was added last.
void finding_arguments(Finding *finding, const LaunchInfo *launch);

// Where the kernel's own source begins. NULL for a kernel with no instruction.
const Place *kernel_first_place(const struct Kernel *kernel);
