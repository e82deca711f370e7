// NVIDIA Warp turns a kernel's Python into C++ that carries the Python's lines. This makes its
// frames read as what the user wrote.
#pragma once
#include "finding/record.h"

// Cuts "shift_e8641bd4_cuda_kernel_forward" down to "shift", in place. Other names stay.
void warp_shorten_name(char *name);

// For frames that have their short names.
void warp_tidy_frames(Frames *frames);
