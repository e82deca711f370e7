// Allocating arrays and mipmapped arrays.
#include "cuda/common/array.h"

#include "check/access/lifetime.h"
#include "device/capture.h"
#include "device/pool.h"

Status format_check(const ChannelFormat *format) {
    enum { KIND_NONE = 3 };
    REQUIRE_POINTER(format);
    if (format->kind > KIND_NONE)
        return call_unsupported("packed, planar and compressed channel formats");
    const int *bits = format->bits;
    bool even = (bits[0] == 8 || bits[0] == 16 || bits[0] == 32) &&
                (!bits[1] || bits[1] == bits[0]) && bits[2] == bits[3] &&
                (!bits[2] || bits[2] == bits[1]);
    if (even && (u32)format->kind < KIND_NONE && (format->kind != TEXEL_FLOAT || bits[0] > 8))
        return STATUS_OK;
    return call_misuse(STATUS_INVALID_CHANNEL_DESCRIPTOR,
                       "an element has 1, 2 or 4 equal channels of 8, 16 or 32 bits");
}

static Status check_extent(Extent extent, u32 flags) {
    size_t widest = flags & (ARRAY_LAYERED | ARRAY_CUBEMAP) || extent.depth ? 32768 : 131072;
    REQUIRE(extent.width && extent.width <= widest && extent.height <= 65536 &&
                extent.depth <= 32768,
            "an array of %zu by %zu by %zu elements is empty or over the device's limits",
            extent.width, extent.height, extent.depth);
    REQUIRE(flags & ARRAY_LAYERED ? extent.depth : extent.height || !extent.depth,
            "the height and the depth do not fit the flags");
    REQUIRE(!(flags & ARRAY_GATHER) || (extent.height && !extent.depth),
            "only a plain two-dimensional array can be gathered from");
    if (flags & ARRAY_CUBEMAP)
        REQUIRE(extent.width == extent.height &&
                    (flags & ARRAY_LAYERED ? extent.depth % CUBE_FACES == 0
                                           : extent.depth == CUBE_FACES),
                "a cubemap is square, and has a depth of 6 for each layer");
    return STATUS_OK;
}

Status api_malloc_3d_array(Array **result, const ChannelFormat *format, Extent extent, u32 flags) {
    REQUIRE_POINTER(result);
    TRY(format_check(format));
    TRY(option_check_flags(OPTIONS_ARRAY_FLAGS, flags));
    TRY(check_extent(extent, flags));
    TRY(capture_forbid_unsafe());
    Array array = {.format = *format, .extent = extent, .flags = flags};
    Extent size = array_bytes(&array);
    TRY(device_allocate(MEMORY_DEVICE, device_current()->index,
                        size.width * size.height * size.depth, &array.address));
    *result = handle_new(HANDLE_ARRAY, sizeof array);
    array.handle = (*result)->handle;
    **result = array;
    return STATUS_OK;
}

Status api_free_array(Array *array) {
    if (!array) return STATUS_OK;
    TRY(handle_check(array, HANDLE_ARRAY));
    TRY(device_free(array->address, MEMORY_KIND_BIT(MEMORY_DEVICE)));
    handle_destroy(array);
    return STATUS_OK;
}

Status api_array_get_info(ChannelFormat *format, Extent *extent, u32 *flags, const Array *array) {
    TRY(handle_check(array, HANDLE_ARRAY));
    if (format) *format = array->format;
    if (extent) *extent = array->extent;
    if (flags) *flags = array->flags;
    return STATUS_OK;
}

Status api_get_channel_desc(ChannelFormat *format, const Array *array) {
    REQUIRE_POINTER(format);
    return api_array_get_info(format, NULL, NULL, array);
}

static size_t halved(size_t size) { return size ? MAX(size / 2, 1) : 0; }

Status api_free_mipmapped_array(Mipmap *mipmap) {
    if (!mipmap) return STATUS_OK;
    TRY(handle_check(mipmap, HANDLE_MIPMAP));
    for (u32 i = 0; i < mipmap->level_count; i++) TRY(api_free_array(mipmap->levels[i]));
    handle_destroy(mipmap);
    return STATUS_OK;
}

Status api_malloc_mipmapped_array(Mipmap **result, const ChannelFormat *format, Extent extent,
                                  u32 levels, u32 flags) {
    REQUIRE_POINTER(result);
    bool solid = !(flags & (ARRAY_LAYERED | ARRAY_CUBEMAP));
    size_t longest = MAX(MAX(extent.width, extent.height), solid ? extent.depth : 1);
    levels = MIN(MIN(MAX(levels, 1), highest_bit((u32)longest | 1) + 1), TEXTURE_MAX_LEVELS);
    Mipmap *mipmap = handle_new(HANDLE_MIPMAP, sizeof *mipmap);
    for (; mipmap->level_count < levels; mipmap->level_count++) {
        Status status =
            api_malloc_3d_array(&mipmap->levels[mipmap->level_count], format, extent, flags);
        if (status) {
            api_free_mipmapped_array(mipmap);
            return status;
        }
        extent = (Extent){halved(extent.width), halved(extent.height),
                          solid ? halved(extent.depth) : extent.depth};
    }
    *result = mipmap;
    return STATUS_OK;
}

Status api_get_mipmapped_array_level(Array **array, const Mipmap *mipmap, u32 level) {
    TRY(handle_check(mipmap, HANDLE_MIPMAP));
    REQUIRE(level < mipmap->level_count, "the array has %u levels, so there is no level %u",
            mipmap->level_count, level);
    GIVE(array, mipmap->levels[level]);
}
