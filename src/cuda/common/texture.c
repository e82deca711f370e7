// Texture and surface objects.
#include "cuda/common/array.h"
#include "device/waiting.h"

#include <string.h>

enum { TEXTURE_ALIGNMENT = 512, PITCH_ALIGNMENT = 32 };

typedef struct Described {
    Resource resource;
    Sampling sampling;
} Described;

static Map descriptions; // by handle

static void set_format(Texture *texture, const ChannelFormat *format) {
    texture->kind = (TexelKind)format->kind;
    texture->channel_bytes = (u32)format->bits[0] / 8;
    texture->channels = format_bytes(format) / texture->channel_bytes;
}

static Status add_array(Texture *texture, const Array *array) {
    TRY(handle_check(array, HANDLE_ARRAY));
    Extent size = array_bytes(array);
    set_format(texture, &array->format);
    texture->layered = array->flags & ARRAY_LAYERED;
    texture->cubemap = array->flags & ARRAY_CUBEMAP;
    texture->dimensions = 1 + (array->extent.height > 0) +
                          (array->extent.depth && !texture->layered && !texture->cubemap);
    texture->levels[texture->level_count++] =
        (TextureLevel){array->address, (u32)array->extent.width, (u32)size.height, (u32)size.depth,
                       size.width,     size.width * size.height};
    return STATUS_OK;
}

static Status add_memory(Texture *texture, const Resource *resource) {
    TRY(format_check(&resource->format));
    set_format(texture, &resource->format);
    u32 texel = format_bytes(&resource->format);
    bool linear = texture->linear_memory = resource->kind == RESOURCE_LINEAR;
    REQUIRE(allocation_at(resource->address),
            "the texture's memory is not a live device allocation");
    REQUIRE(resource->address % TEXTURE_ALIGNMENT == 0,
            "the texture's address is not a multiple of %u", TEXTURE_ALIGNMENT);
    REQUIRE(linear || (resource->pitch % PITCH_ALIGNMENT == 0 &&
                       resource->pitch >= resource->width * texel),
            "a pitch of %zu bytes is less than a row, or no multiple of %u; cudaMallocPitch gives "
            "one that fits",
            resource->pitch, PITCH_ALIGNMENT);
    texture->dimensions = linear ? 1 : 2;
    texture->level_count = 1;
    texture->levels[0] =
        linear ? (TextureLevel){resource->address, (u32)(resource->width / texel), 1, 1, 0, 0}
               : (TextureLevel){resource->address,     (u32)resource->width,
                                (u32)resource->height, 1,
                                resource->pitch,       0};
    return STATUS_OK;
}

static Status set_resource(Texture *texture, const Resource *resource) {
    REQUIRE_POINTER(resource);
    REQUIRE((u32)resource->kind <= RESOURCE_PITCHED, "%d is no cudaResourceType", resource->kind);
    if (resource->kind == RESOURCE_ARRAY) return add_array(texture, resource->array);
    if (resource->kind != RESOURCE_MIPMAP) return add_memory(texture, resource);
    TRY(handle_check(resource->mipmap, HANDLE_MIPMAP));
    for (u32 i = 0; i < resource->mipmap->level_count; i++)
        TRY(add_array(texture, resource->mipmap->levels[i]));
    return STATUS_OK;
}

// Linear memory is read with no modes, and a dimension that is absent needs none.
static Status check_modes(const Texture *texture, const Sampling *sampling) {
    if (texture->linear_memory) return STATUS_OK;
    for (u32 i = 0; i < texture->dimensions; i++)
        REQUIRE((u32)sampling->edges[i] <= EDGE_BORDER, "addressMode[%u] is %d, which is no mode",
                i, sampling->edges[i]);
    REQUIRE((u32)sampling->filter <= FILTER_LINEAR && (u32)sampling->level_filter <= FILTER_LINEAR,
            "a filter mode is neither point nor linear");
    return STATUS_OK;
}

static Status set_sampling(Texture *texture, const Sampling *sampling) {
    REQUIRE_POINTER(sampling);
    TRY(check_modes(texture, sampling));
    bool as_float =
        sampling->read_as_float == 1; // a GPU takes any other mode for the elements' own type
    if (as_float && (texture->kind == TEXEL_FLOAT || texture->channel_bytes == 4))
        return call_misuse(STATUS_INVALID_NORM_SETTING,
                           "cudaReadModeNormalizedFloat is for integers of 8 or 16 bits");
    if (sampling->filter && texture->kind != TEXEL_FLOAT && !as_float && !texture->linear_memory)
        return call_misuse(STATUS_INVALID_FILTER_SETTING,
                           "linear filtering needs texels that are read as floats");
    memcpy(texture->edges, sampling->edges, sizeof texture->edges);
    memcpy(texture->border, sampling->border, sizeof texture->border);
    texture->filter = sampling->filter;
    texture->level_filter = sampling->level_filter;
    texture->normalized_coordinates = sampling->normalized_coordinates;
    texture->read_as_float = as_float;
    texture->srgb = sampling->srgb;
    texture->seamless = sampling->seamless;
    texture->level_bias = sampling->level_bias;
    texture->min_level = sampling->min_level;
    texture->max_level = sampling->max_level;
    return STATUS_OK;
}

static Status create(u64 *object, Texture *texture, Described described) {
    REQUIRE_POINTER(object);
    texture->created = call_occasion();
    if (!(*object = texture_create(texture))) return call_fail(STATUS_MEMORY_ALLOCATION);
    map_put(&descriptions, *object, memcpy(xalloc(sizeof described), &described, sizeof described));
    return STATUS_OK;
}

Status api_create_texture_object(u64 *object, const Resource *resource, const Sampling *sampling,
                                 const void *view) {
    Texture texture = {0};
    if (view) return call_unsupported("resource views of textures");
    TRY(set_resource(&texture, resource));
    TRY(set_sampling(&texture, sampling));
    return create(object, &texture, (Described){*resource, *sampling});
}

Status api_create_surface_object(u64 *object, const Resource *resource) {
    Texture texture = {.surface = true};
    TRY(set_resource(&texture, resource));
    REQUIRE(resource->kind == RESOURCE_ARRAY, "a surface must be a CUDA array");
    return create(object, &texture, (Described){.resource = *resource});
}

static Status find(u64 object, const Described **described) {
    *described = map_get(&descriptions, object);
    REQUIRE(*described, "the object was never created, or has been destroyed");
    return STATUS_OK;
}

Status api_destroy_texture(u64 object) {
    const Described *described;
    if (!object) return STATUS_OK;
    TRY(find(object, &described));
    drain_seeded_work();
    free(map_remove(&descriptions, object));
    texture_destroy(object, call_occasion());
    return STATUS_OK;
}

Status api_get_texture_object_resource_desc(Resource *result, u64 object) {
    const Described *described;
    TRY(find(object, &described));
    GIVE(result, described->resource);
}

Status api_get_surface_object_resource_desc(Resource *result, u64 object) {
    const Described *described;
    TRY(find(object, &described));
    GIVE(result, described->resource);
}

Status api_get_texture_object_texture_desc(Sampling *result, u64 object) {
    const Described *described;
    TRY(find(object, &described));
    GIVE(result, described->sampling);
}
