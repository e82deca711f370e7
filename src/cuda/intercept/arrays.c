// The model has an array, a texture or a surface for each of NVIDIA's. Its arrays lie in the host's
// memory, and get their texels when the CPU is to run a kernel that may read them.
#include "cuda/common/array.h"
#include "cuda/intercept/intercept.h"
#include "engine/gpu/batch/fetch.h"
#include "memory/remote.h"

static Map arrays, mipmaps; // the model's, by NVIDIA's handles
static bool has_surfaces;
static bool has_unknown_textures; // such as of a graphics API's images, or with a resource view

Array *model_array(const void *array) {
    Array *own = array ? map_get(&arrays, (uintptr_t)array) : NULL;
    return handle_is(own, HANDLE_ARRAY) ? own : NULL;
}

static Status download(u64 handle, const Array *array, GpuStream *stream) {
    Extent size = array_bytes(array);
    DriverCopy3D copy = {
        .from.memory = {DRIVER_TYPE_ARRAY, .array = (Array *)memory_pointer(handle)},
        .to = {.memory = {DRIVER_TYPE_HOST, .host = (uintptr_t)memory_near(array->address)->data},
               .pitch = size.width,
               .height = size.height},
        .extent = size};
    return nvidia.cuMemcpy3DAsync_v2(&copy, stream);
}

static const char *download_all(void) {
    if (has_unknown_textures)
        return "may use a texture or a surface of a kind that warpgrind lacks";
    GpuStream *stream = NULL;
    BESIDE_CAPTURE();
    Status status = nvidia.cuStreamCreate(&stream, STREAM_NON_BLOCKING);
    for (const MapEntry *entry = arrays.entries;
         !status && entry < arrays.entries + arrays.capacity; entry++) {
        const Array *array = entry->value;
        if (handle_is(array, HANDLE_ARRAY) && array->handle.device == device_current_index())
            status = download(entry->key, array, stream);
    }
    status = nvidia.cuStreamSynchronize(stream) ?: status;
    nvidia.cuStreamDestroy_v2(stream);
    return status ? "may use an array whose texels cannot be read" : NULL;
}

void model_use_gpu_arrays(void) { fetch_textures_with(download_all); }

void arrays_may_have_changed(void) {
    for (size_t i = 0; has_surfaces && i < arrays.capacity; i++) {
        const Array *array = arrays.entries[i].value;
        if (handle_is(array, HANDLE_ARRAY)) remote_define(memory_near(array->address));
    }
}

Status intercept_create_array(const InterceptedCall *call, Array **array) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    Array *real = *array;
    if (!call_model(call)) map_put(&arrays, (uintptr_t)real, *array);
    *array = real;
    return STATUS_OK;
}

Status intercept_destroy_array(const InterceptedCall *call, const Array *array) {
    host_functions_release();
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    if (model_array(array)) call_model(call);
    map_remove(&arrays, (uintptr_t)array);
    return STATUS_OK;
}

Status intercept_create_mipmap(const InterceptedCall *call, Mipmap **mipmap) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    Mipmap *real = *mipmap;
    bool known = !call_model(call);
    if (known) map_put(&mipmaps, (uintptr_t)real, *mipmap);
    for (u32 i = 0; known && i < (*mipmap)->level_count; i++) {
        GpuArray *level = NULL;
        if (!nvidia.cuMipmappedArrayGetLevel(&level, (GpuMipmap *)real, i))
            map_put(&arrays, (uintptr_t)level, (*mipmap)->levels[i]);
    }
    *mipmap = real;
    return STATUS_OK;
}

Status intercept_destroy_mipmap(const InterceptedCall *call, const Mipmap *mipmap) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    Mipmap *own = map_remove(&mipmaps, (uintptr_t)mipmap);
    if (handle_is(own, HANDLE_MIPMAP)) api_free_mipmapped_array(own);
    return STATUS_OK;
}

Status intercept_create_texture(const InterceptedCall *call, u64 *object,
                                const DriverResource **given, const void *view, bool is_surface) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    u64 real = *object;
    DriverResource own = **given;
    if (own.kind == RESOURCE_ARRAY)
        own.address = (uintptr_t)model_array(memory_pointer(own.address));
    if (own.kind == RESOURCE_MIPMAP) own.address = (uintptr_t)map_get(&mipmaps, own.address);
    const DriverResource *programs = *given;
    *given = &own;
    bool known = own.address && !view && !call_model(call);
    *given = programs;
    texture_alias(real, known ? *object : 0);
    has_unknown_textures |= !known;
    has_surfaces |= is_surface;
    *object = real;
    return STATUS_OK;
}

Status intercept_destroy_texture(const InterceptedCall *call, u64 object) {
    WITH_MODEL(call);
    if (texture_of_alias(object)) TRY(api_destroy_texture(texture_of_alias(object)));
    return call_nvidia(call);
}
