// Findings are worded for CUDA C++. This puts those of PyTorch and Triton programs in their terms.
#pragma once
#include "finding/record.h"

// It comes before the marks are filled. Returns false if the finding is the compiler's doing, and
// harmless. `ran_operators` is whether the process has used PyTorch on the device.
bool pytorch_reword(Record *finding, bool ran_operators);
