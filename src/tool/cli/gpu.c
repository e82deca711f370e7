#include "tool/cli/gpu.h"

#include "base/card.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { OLDEST_DRIVER = 12000, MOST_DEVICES = 16, ATTRIBUTE_MAJOR = 75, ATTRIBUTE_MINOR };

static bool refuse(Error *error, const char *why) {
    return error_set(error,
                     "--engine=gpu and --compare need an NVIDIA GPU and its driver (%s). Without "
                     "those options, warpgrind runs the program on the CPU",
                     why);
}

bool gpu_prepare(Settings *chosen, Error *error) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!driver) return refuse(error, dlerror());
    int (*init)(u32) = dlsym(driver, "cuInit");
    int (*get_version)(int *) = dlsym(driver, "cuDriverGetVersion");
    int (*get_count)(int *) = dlsym(driver, "cuDeviceGetCount");
    int (*get_attribute)(int *, int, int) = dlsym(driver, "cuDeviceGetAttribute");
    int version = 0, count = 0, major = 0, minor = 0;
    if (!init || init(0) || get_count(&count) || !count)
        return refuse(error, "the driver finds none");
    if (get_version(&version) || version < OLDEST_DRIVER)
        return refuse(error, "the driver is older than CUDA 12");
    get_attribute(&major, ATTRIBUTE_MAJOR, 0);
    get_attribute(&minor, ATTRIBUTE_MINOR, 0);
    u32 arch = (u32)(major * 10 + minor);
    if (arch < known_cards[CARD_T4].arch)
        return refuse(error, "this one is older than compute capability 7.5");

    Dl_info file;
    dladdr(init, &file);
    chosen->driver = file.dli_fname;
    chosen->device = known_cards[card_nearest(arch)].name;
    chosen->device_count = (u32)MIN(count, MOST_DEVICES);
    // Each tensor is then an allocation, with its own bounds. PyTorch has read either name.
    setenv("PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync", 1);
    unsetenv("PYTORCH_ALLOC_CONF");
    setenv("CUPY_CACHE_IN_MEMORY", "1", 0); // a cubin from an ordinary run has no PTX
    return true;
}
