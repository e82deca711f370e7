// CUDA arrays. An array's rows lie end to end in an allocation.
#pragma once
#include "cuda/common/api.h"
#include "device/texture.h"

enum { ARRAY_LAYERED = 1, ARRAY_CUBEMAP = 4, ARRAY_GATHER = 8, CUBE_FACES = 6 };

struct Array {
    Handle handle;
    ChannelFormat format;
    Extent extent; // as given, so unused dimensions are 0
    u32 flags;
    u64 address;
};

struct Mipmap {
    Handle handle;
    u32 level_count;
    Array *levels[TEXTURE_MAX_LEVELS];
};

Status format_check(const ChannelFormat *format);

static inline u32 format_bytes(const ChannelFormat *format) {
    return (u32)(format->bits[0] + format->bits[1] + format->bits[2] + format->bits[3]) / 8;
}

// With the width in bytes, and no dimension 0.
static inline Extent array_bytes(const Array *array) {
    Extent extent = array->extent;
    return (Extent){extent.width * format_bytes(&array->format), MAX(extent.height, 1),
                    MAX(extent.depth, 1)};
}
