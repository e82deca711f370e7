// Finds the functions of a static CUDA runtime in an object that has lost its symbols.
#pragma once
#include "base/vec.h"

#include <link.h>

typedef struct NamedFunction {
    const char *name;
    uintptr_t address;
} NamedFunction;

typedef VEC(NamedFunction) NamedFunctions;

// Empty unless the object, which must have been relocated, holds a runtime of CUDA 12 or later.
NamedFunctions stripped_runtime_functions(const struct dl_phdr_info *object);
