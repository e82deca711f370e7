// On the GPU engine, leads the program's calls of cuBLAS and cuRAND to intercept/library_calls.c.
#pragma once
#include "base/base.h"

void library_wraps_add(const char *path, uintptr_t base); // for each object that is loaded
