// The frameworks whose own kernels and variables warpgrind knows by their names.
#pragma once
#include "base/base.h"

// "Kokkos", "CUB", "Thrust" or "PyTorch" if the mangled name is in its namespace; else NULL.
const char *framework_of_symbol(const char *mangled);
bool symbol_is_of_kokkos(const char *mangled);
bool symbol_is_offloaded(const char *name); // a region of OpenMP or OpenACC, as GCC names it
