#include "engine/gpu/batch/nvidia.h"

#include "base/settings.h"
#include "check/streams/watch.h"

#include <dlfcn.h>
#include <string.h>

Nvidia nvidia;

static void *library;
static GpuContext *copy_context;

static Status absent(void) { return STATUS_NOT_SUPPORTED; }

bool nvidia_has(const char *symbol) { return library && dlsym(library, symbol); }

void *nvidia_function(const char *symbol) {
    void *function = library ? dlsym(library, symbol) : NULL;
    return function ? function : (void *)absent;
}

void nvidia_open(void) {
    if (settings()->driver) library = dlopen(settings()->driver, RTLD_NOW | RTLD_LOCAL);
#define NVIDIA(name, ...) nvidia.name = nvidia_function(#name);
#include "engine/gpu/batch/nvidia.def"
}

Status gpu_kernel_attribute(u32 *value, int attribute, const GpuKernel *kernel,
                            const GpuFunction *handle) {
    if (kernel->is_kernel) nvidia.cuKernelGetFunction(&handle, handle);
    return nvidia.cuFuncGetAttribute(value, attribute, handle);
}

Status gpu_launch(const GpuFunction *function, const LaunchShape *shape, GpuStream *stream,
                  void **arguments) {
    enum { COOPERATIVE = 2, CLUSTER = 4 };
    const u32 *grid = shape->grid, *block = shape->block, *cluster = shape->cluster;
    if (!shape->cooperative && !cluster[0])
        return nvidia.cuLaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1],
                                     block[2], (u32)shape->dynamic_shared, stream, arguments, NULL);
    GpuAttribute attributes[] = {{COOPERATIVE, {shape->cooperative}},
                                 {CLUSTER, {cluster[0], cluster[1], cluster[2]}}};
    GpuConfig config = {.dynamic_shared = (u32)shape->dynamic_shared,
                        .stream = stream,
                        .attributes = attributes,
                        .attribute_count = cluster[0] ? 2 : 1};
    memcpy(config.grid, grid, sizeof config.grid);
    memcpy(config.block, block, sizeof config.block);
    return nvidia.cuLaunchKernelEx(&config, function, arguments, NULL);
}

void gpu_wait_for(GpuStream *stream) {
    GpuEvent *event = NULL;
    BESIDE_CAPTURE();
    nvidia.cuEventCreate(&event, EVENT_UNTIMED);
    nvidia.cuEventRecord(event, stream);
    nvidia.cuEventSynchronize(event);
    nvidia.cuEventDestroy_v2(event);
}

CaptureMode gpu_capture_relax(void) {
    CaptureMode mode = CAPTURE_RELAXED;
    nvidia.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

void gpu_capture_restore(CaptureMode *mode) { nvidia.cuThreadExchangeStreamCaptureMode(mode); }

void gpu_memory_use_context(void) { nvidia.cuCtxGetCurrent(&copy_context); }

static Status copy_or_fill(u64 to, u64 from, u64 size, u32 word) {
    GpuStream *stream;
    BESIDE_CAPTURE();
    TRY(nvidia.cuStreamCreate(&stream, STREAM_NON_BLOCKING));
    Status status = from ? nvidia.cuMemcpyAsync(to, from, size, stream)
                         : nvidia.cuMemsetD32Async(to, word, size / sizeof word, stream);
    if (!status) status = nvidia.cuStreamSynchronize(stream);
    nvidia.cuStreamDestroy_v2(stream);
    return status;
}

Status gpu_memory_fill(u64 address, u64 size, u32 word) {
    return copy_or_fill(address, 0, size, word);
}

void gpu_memory_copy(u64 to, u64 from, u64 size) {
    GpuContext *popped;
    nvidia.cuCtxPushCurrent_v2(copy_context);
    watch_operation_begins(); // the driver may itself touch pinned memory
    Status status = copy_or_fill(to, from, size, 0);
    watch_operation_ends(false);
    nvidia.cuCtxPopCurrent_v2(&popped);
    if (!status) return;
    Finding *finding =
        finding_new(FINDING_INCOMPLETE, SEVERITY_ERROR,
                    "the GPU's memory could not be copied for checking: %s", status_name(status));
    finding_send(finding, hash_mix(FINDING_INCOMPLETE, status), 1);
}
