// Setting up the model, and ending it.
#include "cuda/driver/driver.h"
#include "cuda/intercept/intercept.h"
#include "engine/gpu/batch/cpu_recheck.h"

static void adjust_profile(int device) {
    Profile profile = *profile_current();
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
    call_begin(call->name, 0);
    int index = 0;
    nvidia.cuCtxGetDevice(&index);
    if (!started) {
        started = true;
        adjust_profile(index);
        model_use_gpu_memory();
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
