// cudaLaunchKernel and its kin take a kernel's arguments as bare addresses, so no compiler checks
// their types.
#pragma once
#include "code/module/module.h"

// Asks the launcher whether the variables behind the addresses fit the kernel's parameters.
void arguments_check(const Kernel *kernel, const char *name, void *const *arguments);
