// Puts wrappers in front of a library's functions and leaves the functions callable.
#pragma once
#include "cuda/libraries/wrapped.h"

// Returns false if the object is not one of the wrapped libraries. Callers take turns.
bool wrap_object(const char *path, uintptr_t base);
void wrap_library(const char *path, uintptr_t base, const WrappedLibrary *library);
