// Tells the code of the libraries that programs take as given from the user's own. Thread-safe.
#pragma once
#include "base/base.h"

typedef enum Vendor {
    VENDOR_NONE,
    VENDOR_FRAMEWORK, // it may also load the user's kernels
    VENDOR_NVIDIA,
} Vendor;

Vendor vendor_of_object(const char *path);
Vendor vendor_at(const void *address); // in a loaded object
// That of the innermost frame of this thread that is neither CUDA's own nor warpgrind's.
Vendor vendor_of_caller(void);
