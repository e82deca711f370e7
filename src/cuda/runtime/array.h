// CUDA arrays, and the descriptions of textures. An array's rows lie end to end in an allocation.
#pragma once
#include "cuda/runtime/runtime.h"
#include "device/texture.h"

enum { ARRAY_LAYERED = 1, ARRAY_CUBEMAP = 4, CUBE_FACES = 6 };

struct Array {
    Handle handle;
    ChannelFormat format;
    Extent extent; // as given, so unused dimensions are 0
    u32 flags;
    u64 address;
};

typedef struct Mipmap {
    Handle handle;
    u32 level_count;
    Array *levels[TEXTURE_MAX_LEVELS];
} Mipmap;

typedef enum ResourceKind {
    RESOURCE_ARRAY,
    RESOURCE_MIPMAP,
    RESOURCE_LINEAR,
    RESOURCE_PITCHED
} ResourceKind;

// cudaResourceDesc.
typedef struct Resource {
    ResourceKind kind;
    union {
        Array *array;
        Mipmap *mipmap;
        u64 address;
    };
    ChannelFormat format;
    size_t width; // of linear memory, in bytes
    size_t height, pitch;
} Resource;

// cudaTextureDesc.
typedef struct Sampling {
    TextureEdge edges[3];
    TextureFilter filter;
    int read_as_float, srgb;
    float border[4];
    int normalized_coordinates;
    u32 anisotropy;
    TextureFilter level_filter;
    float level_bias, min_level, max_level;
    int exact_blend, seamless;
} Sampling;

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

Status cudaMalloc3DArray(Array **result, const ChannelFormat *format, Extent extent, u32 flags);
Status cudaCreateTextureObject(u64 *object, const Resource *resource, const Sampling *sampling,
                               const void *view);
Status cudaCreateSurfaceObject(u64 *object, const Resource *resource);
