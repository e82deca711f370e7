// The driver's arrays, textures and surfaces, whose descriptions differ from the runtime's.
#include "cuda/common/array.h"
#include "cuda/driver/driver.h"

#include <string.h>

enum { UNSUPPORTED_KIND = 4 }; // format_check refuses it

// A CUarray_format of 1 to 3 is unsigned, 8 to 10 is signed, and 16 and 32 are floats so wide.
static ChannelFormat format_of(DriverFormat given) {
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

Status driver_array_3d_create(Array **array, const ArrayShape3D *shape) {
    REQUIRE_POINTER(shape);
    u32 channels = shape->format.channels;
    REQUIRE(shape->format.element, "its format is 0, which is no CUarray_format");
    REQUIRE(channels == 1 || channels == 2 || channels == 4 ||
                format_of(shape->format).kind == UNSUPPORTED_KIND,
            "an element has 1, 2 or 4 channels, not %u", channels);
    ChannelFormat format = format_of(shape->format);
    return api_malloc_3d_array(array, &format, shape->extent, shape->flags);
}

Status driver_mipmap_create(Mipmap **mipmap, const ArrayShape3D *shape, u32 levels) {
    REQUIRE_POINTER(shape);
    ChannelFormat format = format_of(shape->format);
    return api_malloc_mipmapped_array(mipmap, &format, shape->extent, levels, shape->flags);
}

Status driver_array_create(Array **array, const ArrayShape2D *shape) {
    REQUIRE_POINTER(shape);
    return driver_array_3d_create(
        array, &(ArrayShape3D){{shape->width, shape->height, 0}, shape->format, 0});
}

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

Status driver_tex_object_create(u64 *object, const DriverResource *given, const DriverSampling *how,
                                const void *view) {
    enum { AS_INTEGER = 1, NORMALIZED = 2, SRGB = 16, SEAMLESS = 64 };
    REQUIRE(given && how, "a description is null");
    REQUIRE_NO_FLAGS(given->flags);
    TRY(option_check_flags(OPTIONS_TEXTURE_FLAGS, how->flags));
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
    return api_create_texture_object(object, &resource, &sampling, view);
}

Status driver_surf_object_create(u64 *object, const DriverResource *given) {
    REQUIRE_POINTER(given);
    Resource resource = resource_of(given);
    return api_create_surface_object(object, &resource);
}
