// Setting up the model, and ending it.
#include "cuda/driver/driver.h"
#include "cuda/intercept/entry.h"
#include "cuda/intercept/intercept.h"
#include "engine/gpu/batch/cpu_recheck.h"

#include <string.h>

static _Thread_local const char *runtime_call;

const char *intercept_name_calls(const char *name) {
    const char *before = runtime_call;
    runtime_call = name;
    return before;
}

static void adjust_profile(int device) {
    enum { MOST_CLUSTER_BLOCKS = 16 };
    static char product[256];
    Profile profile = *profile_current();
    u32 has_clusters = profile.max_cluster;
    if (!nvidia.cuDeviceGetName(product, sizeof product, device)) profile.product = product;
    nvidia.cuDeviceGetAttribute(&profile.threads, GPU_MULTIPROCESSOR_THREADS, device);
    nvidia.cuDeviceGetAttribute(&profile.blocks, GPU_MULTIPROCESSOR_BLOCKS, device);
    nvidia.cuDeviceGetAttribute(&profile.reserved_shared, GPU_RESERVED_SHARED, device);
    nvidia.cuDeviceGetAttribute(&has_clusters, GPU_HAS_CLUSTERS, device);
    profile.max_cluster =
        has_clusters ? MOST_CLUSTER_BLOCKS : 0; // the GPU refuses what it cannot do
    nvidia.cuDeviceGetAttribute(&profile.multiprocessors, GPU_MULTIPROCESSORS, device);
    nvidia.cuDeviceGetAttribute(&profile.shared_bytes, GPU_MULTIPROCESSOR_SHARED, device);
    u32 major = profile.arch / 10, minor = profile.arch % 10;
    nvidia.cuDeviceGetAttribute(&major, GPU_MAJOR, device);
    nvidia.cuDeviceGetAttribute(&minor, GPU_MINOR, device);
    profile.arch = 10 * major + minor;
    profile.memory_bytes = UINT64_MAX / 2; // whether an allocation fits is for the GPU to say
    profile_replace(&profile);
}

Status model_begin(const InterceptedCall *call) {
    static bool started;
    const char *name = runtime_call ?: call->name;
    call_begin(name + strspn(name, "_"), started && *name == '_' ? CALL_GENERATED : 0);
    int index = 0;
    nvidia.cuCtxGetDevice(&index);
    if (!started) {
        started = true;
        adjust_profile(index);
        model_use_gpu_memory();
        model_use_gpu_arrays();
        model_use_gpu_graphs();
        devices_use_engine(gpu_engine);
        driver_init(0);
    }
    devices_start();
    Device *device = device_at(MIN(index, device_count() - 1));
    device->failure = STATUS_OK;
    device->peers = UINT32_MAX;
    context_set_current(device->primary);
    call_set_per_thread(call->per_thread);
    return STATUS_OK;
}

__attribute__((destructor)) static void finish(void) { devices_finish(); }
