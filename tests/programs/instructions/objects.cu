// Makes the texture and surface objects that textures.py describes.
#include <algorithm>
#include <cuda_runtime.h>

struct Description {
    int width, height, depth, levels; // an unused dimension is 0
    int layered, cube, gather, mipmap, buffer, pitched, surface;
    int kind, channels, bits;
    int edge, filter, blend, normalized, scaled, srgb, seamless, biased;
};

static cudaChannelFormatDesc format_of(const Description &d) {
    auto bits = [&](int channel) { return channel < d.channels ? d.bits : 0; };
    return {bits(0), bits(1), bits(2), bits(3), cudaChannelFormatKind(d.kind)};
}

static size_t texel_bytes(const Description &d) { return d.channels * d.bits / 8; }

// Returns the number of bytes copied.
static size_t copy_level(const Description &d, int level, cudaArray_t array, char *texels,
                         cudaMemcpyKind direction) {
    size_t width = std::max(d.width >> level, 1), height = std::max(d.height >> level, 1);
    size_t depth = d.layered || d.cube ? d.depth : std::max(d.depth >> level, 1);
    bool up = direction == cudaMemcpyHostToDevice;
    cudaMemcpy3DParms copy = {};
    (up ? copy.dstArray : copy.srcArray) = array;
    (up ? copy.srcPtr : copy.dstPtr) =
        cudaPitchedPtr{texels, width * texel_bytes(d), width, height};
    copy.extent = {width, height, depth};
    copy.kind = direction;
    cudaMemcpy3D(&copy);
    return width * height * depth * texel_bytes(d);
}

static cudaResourceDesc make_memory(const Description &d, char *texels) {
    cudaResourceDesc resource = {};
    size_t row = d.width * texel_bytes(d), rows = std::max(d.height, 1), pitch;
    void *memory;
    cudaMallocPitch(&memory, &pitch, row, rows);
    cudaMemcpy2D(memory, pitch, texels, row, row, rows, cudaMemcpyHostToDevice);
    resource.resType = d.buffer ? cudaResourceTypeLinear : cudaResourceTypePitch2D;
    if (d.buffer)
        resource.res.linear = {memory, format_of(d), row};
    else
        resource.res.pitch2D = {memory, format_of(d), size_t(d.width), rows, pitch};
    return resource;
}

static cudaResourceDesc make_array(const Description &d, char *texels) {
    cudaResourceDesc resource = {};
    cudaChannelFormatDesc format = format_of(d);
    cudaExtent extent = make_cudaExtent(d.width, d.height, d.depth);
    unsigned flags = d.layered * cudaArrayLayered | d.cube * cudaArrayCubemap |
                     d.gather * cudaArrayTextureGather | d.surface * cudaArraySurfaceLoadStore;
    if (!d.mipmap) {
        cudaMalloc3DArray(&resource.res.array.array, &format, extent, flags);
        copy_level(d, 0, resource.res.array.array, texels, cudaMemcpyHostToDevice);
        return resource;
    }
    resource.resType = cudaResourceTypeMipmappedArray;
    cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, extent, d.levels, flags);
    for (int level = 0; level < d.levels; level++) {
        cudaArray_t array;
        cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level);
        texels += copy_level(d, level, array, texels, cudaMemcpyHostToDevice);
    }
    return resource;
}

static cudaTextureDesc sampling_of(const Description &d) {
    cudaTextureDesc sampling = {};
    for (auto &mode : sampling.addressMode) mode = cudaTextureAddressMode(d.edge);
    for (int i = 0; i < 4; i++) sampling.borderColor[i] = 0.3f * float(i * i) - 0.4f;
    sampling.filterMode = cudaTextureFilterMode(d.filter);
    sampling.mipmapFilterMode = cudaTextureFilterMode(d.blend);
    sampling.readMode = cudaTextureReadMode(d.scaled);
    sampling.normalizedCoords = d.normalized;
    sampling.sRGB = d.srgb;
    sampling.seamlessCubemap = d.seamless;
    sampling.mipmapLevelBias = d.biased ? 0.75f : 0;
    sampling.minMipmapLevelClamp = d.biased ? 0.25f : 0;
    sampling.maxMipmapLevelClamp = d.biased ? 1.625f : float(d.levels - 1);
    return sampling;
}

extern "C" int make_object(const Description *d, char *texels, unsigned long long *object) {
    cudaResourceDesc resource = (d->buffer || d->pitched ? make_memory : make_array)(*d, texels);
    cudaTextureDesc sampling = sampling_of(*d);
    if (d->surface)
        cudaCreateSurfaceObject(object, &resource);
    else
        cudaCreateTextureObject(object, &resource, &sampling, nullptr);
    return cudaGetLastError();
}

extern "C" int read_surface(const Description *d, char *texels, unsigned long long *object) {
    cudaResourceDesc resource;
    cudaGetSurfaceObjectResourceDesc(&resource, *object);
    copy_level(*d, 0, resource.res.array.array, texels, cudaMemcpyDeviceToHost);
    return cudaGetLastError();
}
