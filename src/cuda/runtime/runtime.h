// The runtime's types, and those of its functions that other layers call. Device pointers are u64.
#pragma once
#include "device/launch.h"

enum { DRIVER_VERSION = 13000 };

typedef struct Dim3 {
    u32 sizes[3];
} Dim3;

typedef struct Extent {
    size_t width, height, depth;
} Extent;

typedef struct PitchedPointer {
    u64 address;
    size_t pitch, width, height;
} PitchedPointer;

typedef struct ChannelFormat {
    int bits[4];
    int kind;
} ChannelFormat;

typedef struct Array Array;

// One side of cudaMemcpy3DParms. Along x, an array counts elements and other memory bytes.
typedef struct CopySide {
    Array *array;
    Extent position;
    PitchedPointer memory;
} CopySide;

typedef struct Copy3D {
    CopySide from, to;
    Extent extent;
    CopyDirection direction;
} Copy3D;

typedef struct Location {
    int type, id;
} Location;

enum { LOCATION_DEVICE = 1 };

typedef struct FunctionAttributes {
    size_t shared_bytes, constant_bytes, local_bytes;
    int max_threads, registers, ptx_version, binary_version, cache_mode;
    int max_dynamic_shared, carveout, needs_cluster, cluster[3], cluster_policy, large_clusters;
} FunctionAttributes;

typedef struct LaunchConfig {
    Dim3 grid, block;
    size_t dynamic_shared;
    Stream *stream;
    const LaunchAttribute *attributes;
    u32 attribute_count;
} LaunchConfig;

typedef enum MemoryType { TYPE_UNREGISTERED, TYPE_HOST, TYPE_DEVICE, TYPE_MANAGED } MemoryType;

void device_uuid(int device, u8 uuid[16]);
LaunchShape shape_of(Dim3 grid, Dim3 block, u64 dynamic_shared);
// The live allocation that holds an address, or NULL.
Allocation *allocation_at(u64 address);
MemoryType memory_type_of(const Allocation *allocation);

// These check the arguments and make the work.
Status work_of_copy(u64 to, u64 from, u64 size, CopyDirection direction, Work *work);
Status work_of_copy_3d(const Copy3D *copy, bool in_bytes, Work *work);
Status work_of_symbol_copy(const void *symbol, u64 other, u64 size, u64 offset,
                           CopyDirection direction, bool to_symbol, Work *work);
Status work_of_fill(Pitched to, u32 pattern, u32 pattern_bytes, Extent extent, Work *work);
Status submit_transfer(Work *work, Stream *stream, bool asynchronous);

Status cudaRuntimeGetVersion(int *version);
Status cudaDeviceSynchronize(void);
Status cudaDeviceEnablePeerAccess(int peer, u32 flags);
Status cudaDeviceDisablePeerAccess(int peer);
Status cudaStreamSynchronize(Stream *stream);
Status cudaMalloc(u64 *result, size_t size);
Status cudaMallocPitch(u64 *result, size_t *pitch, size_t width, size_t height);
Status cudaMallocManaged(u64 *result, size_t size, u32 flags);
Status cudaHostAlloc(u64 *result, size_t size, u32 flags);
Status cudaMemcpyAsync(void *to, const void *from, size_t size, CopyDirection direction,
                       Stream *stream);
Status cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                    size_t height, CopyDirection direction);
Status cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                         size_t width, size_t height, CopyDirection direction, Stream *stream);
Status cudaFuncGetAttributes(FunctionAttributes *attributes, const void *pointer);
Status cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function, int threads,
                                                     size_t dynamic_shared);
Status cudaKernelSetAttributeForDevice(const void *kernel, int attribute, int value, int device);
