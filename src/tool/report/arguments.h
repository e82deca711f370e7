// The arguments of a launch, by the names of the kernel's parameters.
#pragma once
#include "finding/record.h"

const NamedValue *value_named(const NamedValues *values, ValueKind kind,
                              const char *name); // any if NULL

// Adds a VALUE_ARGUMENT for what each VALUE_BYTES of a launch holds. Names come from the source,
// and types from the kernel's mangled name, the source or the host's debug information.
void arguments_name(Location *launch);

// threadIdx or blockIdx, from a linear index.
void launch_indices(const NamedValues *launch, bool of_thread, u64 linear, u32 indices[3]);
char *launch_thread_text(const NamedValues *launch, u64 block,
                         u64 thread); // "thread (1, 2) of block 3"
