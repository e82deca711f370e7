// The structures that the calls take, laid out as in NVIDIA's headers, which the build does not
// need. A test holds their sizes against those headers. A structure may end before fields that are
// reserved. Device pointers are u64.
#pragma once
#include "code/ir/tensor_map.h"
#include "device/capture.h"
#include "device/pool.h"
#include "device/texture.h"

enum { DRIVER_VERSION = 13000 }; // the CUDA version whose calls are known here

// Handles that only this layer looks into.
typedef struct Array Array;
typedef struct Mipmap Mipmap;
typedef struct Linker Linker;

// A parameter of 32 bits in CUDA 13, in whose place CUDA 12 passes one of 64.
typedef u64 Widened;

typedef void HostFunction(void *argument);
typedef void StreamCallback(Stream *stream, Status status, void *argument);
typedef void LogCallback(void *argument, int level, char *message, size_t length);
typedef size_t SharedBytesOfBlock(int threads);

// Devices.

typedef struct Uuid {
    u8 bytes[16];
} Uuid;

// The start of cudaDeviceProp. What follows depends on the runtime's version.
typedef struct PropertiesHead {
    char name[256];
    Uuid uuid;
    u8 luid[12];
    size_t memory_bytes;
} PropertiesHead;

// CUctxCreateParams.
typedef struct ContextParameters {
    const void *affinities;
    int affinity_count;
    const void *graphics;
} ContextParameters;

// CUdriverProcAddressQueryResult.
typedef enum LookupResult { LOOKUP_FOUND, LOOKUP_UNKNOWN, LOOKUP_TOO_NEW } LookupResult;

// Memory.

// cudaMemLocation.
typedef struct MemoryLocation {
    int type, id;
} MemoryLocation;

enum { LOCATION_DEVICE = 1 };

// cudaMemoryType.
typedef enum MemoryType { TYPE_UNREGISTERED, TYPE_HOST, TYPE_DEVICE, TYPE_MANAGED } MemoryType;

// CUmemorytype.
typedef enum DriverMemoryType {
    DRIVER_TYPE_HOST = 1,
    DRIVER_TYPE_DEVICE,
    DRIVER_TYPE_ARRAY,
    DRIVER_TYPE_UNIFIED,
} DriverMemoryType;

// CUpointer_attribute.
typedef enum PointerAttribute {
    POINTER_CONTEXT = 1,
    POINTER_TYPE,
    POINTER_ON_DEVICE,
    POINTER_ON_HOST,
    POINTER_ID = 7,
    POINTER_MANAGED,
    POINTER_DEVICE,
    POINTER_START = 11,
    POINTER_SIZE,
    POINTER_MAPPED,
    POINTER_POOL = 17,
} PointerAttribute;

// cudaPointerAttributes.
typedef struct PointerAttributes {
    MemoryType type;
    int device;
    u64 on_device, on_host;
} PointerAttributes;

// cudaMemPoolProps.
typedef struct PoolProperties {
    int allocation_type;
    u32 handle_types;
    MemoryLocation location;
    void *security;
    size_t limit;
    u8 reserved[56];
} PoolProperties;

// cudaIpcMemHandle_t, cudaIpcEventHandle_t and cudaMemPoolPtrExportData, whose contents are ours.
typedef struct IpcHandle {
    char bytes[64];
} IpcHandle;

// CUmemAllocationProp.
typedef struct PhysicalProperties {
    int allocation_type;
    u32 handle_types;
    MemoryLocation location;
    void *security;
    u8 hints[8];
} PhysicalProperties;

// cudaMemAccessDesc.
typedef struct AccessGrant {
    MemoryLocation location;
    u32 flags;
} AccessGrant;

// Copies.

typedef struct Extent {
    size_t width, height, depth;
} Extent;

typedef struct PitchedPointer {
    u64 address;
    size_t pitch, width, height;
} PitchedPointer;

// One side of cudaMemcpy3DParms. Along x, an array counts elements and other memory bytes.
typedef struct CopySide {
    Array *array;
    Extent position;
    PitchedPointer memory;
} CopySide;

// cudaMemcpy3DParms.
typedef struct Copy3D {
    CopySide from, to;
    Extent extent;
    CopyDirection direction;
} Copy3D;

// cudaMemcpy3DPeerParms.
typedef struct PeerCopy3D {
    CopySide from;
    int from_device;
    CopySide to;
    int to_device;
    Extent extent;
} PeerCopy3D;

// The memory of one side of a driver's copy. The type says which of the other fields counts.
typedef struct DriverMemory {
    DriverMemoryType type;
    u64 host, device;
    Array *array;
} DriverMemory;

typedef struct DriverSide2D {
    size_t x, y;
    DriverMemory memory;
    size_t pitch;
} DriverSide2D;

// CUDA_MEMCPY2D.
typedef struct DriverCopy2D {
    DriverSide2D from, to;
    size_t width, height;
} DriverCopy2D;

typedef struct DriverSide3D {
    Extent position;
    size_t level;
    DriverMemory memory;
    void *reserved;
    size_t pitch, height;
} DriverSide3D;

// CUDA_MEMCPY3D.
typedef struct DriverCopy3D {
    DriverSide3D from, to;
    Extent extent;
} DriverCopy3D;

// Arrays and textures.

// cudaChannelFormatDesc.
typedef struct ChannelFormat {
    int bits[4];
    int kind;
} ChannelFormat;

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

// A CUarray_format, and the number of channels that follows it in each of the structures below.
typedef struct DriverFormat {
    u32 element, channels;
} DriverFormat;

// CUDA_ARRAY_DESCRIPTOR.
typedef struct ArrayShape2D {
    size_t width, height;
    DriverFormat format;
} ArrayShape2D;

// CUDA_ARRAY3D_DESCRIPTOR.
typedef struct ArrayShape3D {
    Extent extent;
    DriverFormat format;
    u32 flags;
} ArrayShape3D;

// CUDA_RESOURCE_DESC.
typedef struct DriverResource {
    ResourceKind kind;
    u64 address;
    DriverFormat format;
    size_t width, height, pitch;
    u8 reserved[88];
    u32 flags;
} DriverResource;

// CUDA_TEXTURE_DESC.
typedef struct DriverSampling {
    TextureEdge edges[3];
    TextureFilter filter;
    u32 flags, anisotropy;
    TextureFilter level_filter;
    float level_bias, min_level, max_level, border[4];
} DriverSampling;

// Launches.

typedef struct Dim3 {
    u32 sizes[3];
} Dim3;

// cudaFuncAttributes.
typedef struct FunctionAttributes {
    size_t shared_bytes, constant_bytes, local_bytes;
    int max_threads, registers, ptx_version, binary_version, cache_mode;
    int max_dynamic_shared, carveout, needs_cluster, cluster[3], cluster_policy, large_clusters;
} FunctionAttributes;

// cudaAccessPolicyWindow.
typedef struct AccessWindow {
    u64 base, size;
    float hit_ratio;
    u32 on_hit, on_miss;
} AccessWindow;

// cudaLaunchAttributeValue, and CUlaunchAttributeValue.
typedef union AttributeValue {
    u8 bytes[64];
    u32 word, sizes[3];
    AccessWindow window;
} AttributeValue;

// cudaLaunchAttribute, and CUlaunchAttribute.
typedef struct LaunchAttribute {
    u32 id;
    AttributeValue value;
} LaunchAttribute;

// cudaLaunchConfig_t.
typedef struct LaunchConfig {
    Dim3 grid, block;
    size_t dynamic_shared;
    Stream *stream;
    const LaunchAttribute *attributes;
    u32 attribute_count;
} LaunchConfig;

// CUlaunchConfig.
typedef struct DriverConfig {
    Dim3 grid, block;
    u32 dynamic_shared;
    Stream *stream;
    const LaunchAttribute *attributes;
    u32 attribute_count;
} DriverConfig;

// Graphs.

// cudaGraphNodeType, and CUgraphNodeType.
typedef enum NodeType {
    NODE_KERNEL,
    NODE_COPY,
    NODE_FILL,
    NODE_HOST,
    NODE_GRAPH,
    NODE_EMPTY,
    NODE_WAIT,
    NODE_RECORD,
    NODE_ALLOCATE = 10,
    NODE_FREE,
    NODE_CONDITIONAL = 13,
} NodeType;

// cudaKernelNodeParams, and the first version of CUDA_KERNEL_NODE_PARAMS.
typedef struct KernelNode {
    const void *function;
    Dim3 grid, block;
    u32 dynamic_shared;
    void **arguments, **extra;
} KernelNode;

// The second version of CUDA_KERNEL_NODE_PARAMS. `kernel` counts if there is no function.
typedef struct DriverKernelNode {
    KernelNode launch;
    const void *kernel, *context;
} DriverKernelNode;

// cudaMemsetParams, and CUDA_MEMSET_NODE_PARAMS.
typedef struct FillNode {
    u64 to;
    size_t pitch;
    u32 value, element_bytes;
    size_t width, height;
} FillNode;

// cudaHostNodeParams.
typedef struct HostNode {
    HostFunction *function;
    void *argument;
} HostNode;

// cudaMemAllocNodeParams.
typedef struct AllocationNode {
    PoolProperties pool;
    const AccessGrant *grants;
    size_t grant_count, size;
    u64 address;
} AllocationNode;

// cudaMemcpyNodeParams.
typedef struct CopyNode {
    u32 flags, reserved[3];
    Copy3D copy;
} CopyNode;

// cudaChildGraphNodeParams.
typedef struct ChildNode {
    Graph *graph;
    u32 ownership;
} ChildNode;

// cudaConditionalNodeParams.
typedef struct ConditionalNode {
    u64 handle;
    u32 kind, body_count;
    Graph **bodies;
} ConditionalNode;

// cudaGraphNodeParams.
typedef struct AnyNode {
    NodeType type;
    u32 reserved[3];
    union {
        KernelNode kernel;
        CopyNode copy;
        FillNode fill;
        HostNode host;
        ChildNode child;
        ConditionalNode conditional;
        Event *event;
        AllocationNode allocation;
        u64 address;
    };
} AnyNode;

// cudaGraphEdgeData. All zero is a full dependency.
typedef struct EdgeData {
    u8 from_port, to_port, type, reserved[5];
} EdgeData;

// cudaGraphInstantiateParams.
typedef struct Instantiation {
    u64 flags;
    Stream *upload;
    Node *bad_node;
    int result;
} Instantiation;

typedef enum UpdateResult { UPDATE_DONE, UPDATE_NEW_TOPOLOGY = 2, UPDATE_NEW_TYPE } UpdateResult;

// cudaGraphExecUpdateResultInfo.
typedef struct UpdateInfo {
    UpdateResult result;
    Node *node, *from;
} UpdateInfo;
