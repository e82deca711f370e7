// NVIDIA's driver, as the GPU engine itself uses it. The handles here are the driver's. They are
// never those of warpgrind's own model of it, such as Stream.
#pragma once
#include "device/capture.h"
#include "device/launch.h"

typedef struct GpuContext GpuContext;
typedef struct GpuStream GpuStream;
typedef struct GpuEvent GpuEvent;
typedef struct GpuModule GpuModule;     // a CUmodule or a CUlibrary
typedef struct GpuFunction GpuFunction; // a CUfunction or a CUkernel
typedef struct GpuGraph GpuGraph;
typedef struct GpuNode GpuNode;
typedef struct GpuObject GpuObject; // a CUuserObject
typedef struct GpuArray GpuArray;
typedef struct GpuMipmap GpuMipmap;
typedef void GpuHostFunction(void *argument);

#define GPU_STREAM_LEGACY ((GpuStream *)STREAM_LEGACY)
#define GPU_STREAM_PER_THREAD ((GpuStream *)STREAM_PER_THREAD)

// Of CUdevice_attribute and of CUfunction_attribute.
enum { GPU_MULTIPROCESSORS = 16, GPU_MULTIPROCESSOR_SHARED = 81, GPU_BLOCK_SHARED = 97 };
enum {
    GPU_MULTIPROCESSOR_THREADS = 39,
    GPU_MULTIPROCESSOR_BLOCKS = 106,
    GPU_RESERVED_SHARED = 111
};
enum { GPU_MAJOR = 75, GPU_MINOR, GPU_HAS_CLUSTERS = 120 };
enum { GPU_KERNEL_THREADS = 0, GPU_KERNEL_DYNAMIC_SHARED = 8, GPU_KERNEL_LARGE_CLUSTERS = 14 };

// The layer of calls defines these.
union AttributeValue;
struct DriverCopy3D;
struct DriverKernelNode;
struct EdgeData;
struct FillNode;
struct HostNode;

// CUDA_BATCH_MEM_OP_NODE_PARAMS, and CUDA_EXT_SEM_SIGNAL_NODE_PARAMS with its twin for waits.
typedef struct GpuOperationsNode {
    GpuContext *context;
    u32 count;
    void *operations;
    u32 flags;
} GpuOperationsNode;

typedef struct GpuSemaphoresNode {
    void *semaphores, *parameters;
    u32 count;
} GpuSemaphoresNode;

// CUlaunchAttribute, for those whose value is up to three numbers, and CUlaunchConfig.
typedef struct GpuAttribute {
    u64 id;
    u32 value[16];
} GpuAttribute;

typedef struct GpuConfig {
    u32 grid[3], block[3], dynamic_shared;
    GpuStream *stream;
    const GpuAttribute *attributes;
    u32 attribute_count;
} GpuConfig;

typedef struct Nvidia {
#define NVIDIA(name, version, ...) Status (*name)(__VA_ARGS__);
#include "engine/gpu/batch/nvidia.def"
#undef NVIDIA
} Nvidia;

extern Nvidia nvidia;

void nvidia_open(void); // fills in `nvidia`, from the driver that the settings name
bool nvidia_has(const char *symbol);
void *nvidia_function(const char *symbol); // if the driver lacks it, one that fails

// One of the program's kernels, as the driver has loaded it.
typedef struct GpuKernel {
    Function *function; // the model's
    GpuModule *owner;
    bool in_library; // the owner is a CUlibrary
    u8 vendor;       // the Vendor that has loaded it
    bool is_kernel;  // its handle is a CUkernel, not a CUfunction
} GpuKernel;

// `handle` is the program's for that kernel.
Status gpu_kernel_attribute(u32 *value, int attribute, const GpuKernel *kernel,
                            const GpuFunction *handle);
Status gpu_launch(const GpuFunction *function, const LaunchShape *shape, GpuStream *stream,
                  void **arguments);

// Waits for the stream's work so far, and for what that waits for implicitly.
void gpu_wait_for(GpuStream *stream);

// Until the end of the scope, warpgrind's own calls do not spoil a capture in progress.
#define BESIDE_CAPTURE()                                                                           \
    __attribute__((cleanup(gpu_capture_restore), unused)) CaptureMode capture_mode =               \
        gpu_capture_relax()
CaptureMode gpu_capture_relax(void);
void gpu_capture_restore(CaptureMode *mode);

// These transfers have a stream of their own, so they wait for nothing else. They end before they
// return.
void gpu_memory_use_context(void);                // this thread's, for the copies that follow
void gpu_memory_copy(u64 to, u64 from, u64 size); // reports a failure
Status gpu_memory_fill(u64 address, u64 size, u32 word); // whole words, in the current context
