// The driver's arrays, textures and surfaces, whose descriptions differ from the runtime's.
#include "cuda/driver/driver.h"
#include "cuda/runtime/array.h"

#include <string.h>

typedef struct DriverFormat {
    u32 element, channels;
} DriverFormat;

// A CUarray_format of 1 to 3 is unsigned, 8 to 10 is signed, and 16 and 32 are floats so wide.
static ChannelFormat format_of(DriverFormat given) {
    enum { UNSUPPORTED_KIND = 4 };
    u32 element = given.element;
    bool is_float = element == 16 || element == 32, is_signed = element >= 8 && element <= 10;
    ChannelFormat format = {.kind = is_float       ? TEXEL_FLOAT
                                    : is_signed    ? TEXEL_SIGNED
                                    : element <= 3 ? TEXEL_UNSIGNED
                                                   : UNSUPPORTED_KIND};
    for (u32 i = 0; i < MIN(given.channels, 4); i++)
        format.bits[i] = (int)(is_float ? element : (is_signed ? 8U : 4U) << element % 8);
    return format;
}

typedef struct ArrayShape2D {
    size_t width, height;
    DriverFormat format;
} ArrayShape2D;

typedef struct ArrayShape3D {
    Extent extent;
    DriverFormat format;
    u32 flags;
} ArrayShape3D;

EXPORT Status cuArray3DCreate_v2(Array **array, const ArrayShape3D *shape) {
    DRIVER_CALL(NEEDS_CONTEXT);
    REQUIRE_POINTER(shape);
    ChannelFormat format = format_of(shape->format);
    return cudaMalloc3DArray(array, &format, shape->extent, shape->flags);
}

EXPORT Status cuArrayCreate_v2(Array **array, const ArrayShape2D *shape) {
    DRIVER_CALL(NEEDS_CONTEXT);
    REQUIRE_POINTER(shape);
    return cuArray3DCreate_v2(array,
                              &(ArrayShape3D){{shape->width, shape->height, 0}, shape->format, 0});
}

typedef struct DriverResource {
    ResourceKind kind;
    u64 address;
    DriverFormat format;
    size_t width, height, pitch;
} DriverResource;

typedef struct DriverSampling {
    TextureEdge edges[3];
    TextureFilter filter;
    u32 flags, anisotropy;
    TextureFilter level_filter;
    float level_bias, min_level, max_level, border[4];
} DriverSampling;

static Resource resource_of(const DriverResource *given) {
    return (Resource){given->kind,
                      {.address = given->address},
                      format_of(given->format),
                      given->width,
                      given->height,
                      given->pitch};
}

static bool has_small_integers(const Resource *resource) {
    const ChannelFormat *format =
        handle_is(resource->array, HANDLE_ARRAY) ? &resource->array->format : &resource->format;
    return format->kind != TEXEL_FLOAT && format->bits[0] < 32;
}

EXPORT Status cuTexObjectCreate(u64 *object, const DriverResource *given, const DriverSampling *how,
                                const void *view) {
    enum { AS_INTEGER = 1, NORMALIZED = 2, SRGB = 16, SEAMLESS = 64 };
    DRIVER_CALL(NEEDS_CONTEXT);
    REQUIRE(given && how, "a description is null");
    Resource resource = resource_of(given);
    Sampling sampling = {.filter = how->filter,
                         .read_as_float =
                             !(how->flags & AS_INTEGER) && has_small_integers(&resource),
                         .srgb = (int)(how->flags & SRGB),
                         .normalized_coordinates = (int)(how->flags & NORMALIZED),
                         .level_filter = how->level_filter,
                         .level_bias = how->level_bias,
                         .min_level = how->min_level,
                         .max_level = how->max_level,
                         .seamless = (int)(how->flags & SEAMLESS)};
    memcpy(sampling.edges, how->edges, sizeof sampling.edges);
    memcpy(sampling.border, how->border, sizeof sampling.border);
    return cudaCreateTextureObject(object, &resource, &sampling, view);
}

EXPORT Status cuSurfObjectCreate(u64 *object, const DriverResource *given) {
    DRIVER_CALL(NEEDS_CONTEXT);
    REQUIRE_POINTER(given);
    Resource resource = resource_of(given);
    return cudaCreateSurfaceObject(object, &resource);
}

SAME_AS_RUNTIME(cuArrayDestroy, cudaFreeArray, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuTexObjectDestroy, cudaDestroyTextureObject, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuSurfObjectDestroy, cudaDestroySurfaceObject, NEEDS_CONTEXT)
