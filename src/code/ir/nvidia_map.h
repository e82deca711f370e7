// The 128 bytes of a tensor map as NVIDIA's driver and tensormap.replace write them, which the GPU
// engine meets. NVIDIA does not document them; they were read on an H100, and on a card the
// tensor scenarios of tests/gpu/ordered.cu hold them to the driver's.
#pragma once
#include "code/ir/tensor_map.h"

// Of 32-bit words. The first two are the tensor's address. Sizes and steps are kept less one.
enum {
    NVIDIA_MAP_MODES = 2,
    NVIDIA_MAP_STRIDES = 3,     // from dimension 1 on, in units of 16 bytes
    NVIDIA_MAP_STRIDE_TOPS = 7, // four more bits of each
    NVIDIA_MAP_EXTENTS = 8,
    NVIDIA_MAP_STEPS = 13,    // three bits each
    NVIDIA_MAP_BOX_BYTE = 55, // a byte each, from this byte on
    NVIDIA_MAP_WORDS = 16,
};

// In the word of the modes.
enum {
    NVIDIA_IM2COL = 1,
    NVIDIA_RANK_SHIFT = 4,
    NVIDIA_TYPE_SHIFT = 7,
    NVIDIA_INTERLEAVE_SHIFT = 11,
    NVIDIA_SWIZZLE_SHIFT = 13,
    NVIDIA_FILLS_NAN = 1 << 15,
    NVIDIA_ROUNDS_TO_TF32 = 1 << 16,
};

enum { NVIDIA_TYPE_COUNT = 11 };
TensorElement nvidia_map_element(u32 type);

// False if the words are no such map, or one of a kind that is not known here.
bool nvidia_map_read(const u32 words[NVIDIA_MAP_WORDS], TensorMap *map);
