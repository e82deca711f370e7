#include "cuda/common/vendors.h"

#include "base/text.h"
#include "finding/stack.h"

#include <dlfcn.h>
#include <string.h>

static bool name_starts_with_any(const char *path, const char *const *starts) {
    for (; *starts; starts++)
        if (starts_with(file_name(path), *starts)) return true;
    return false;
}

Vendor vendor_of_object(const char *path) {
    static const char *const nvidias[] = {
        "libcublas",   "libcudnn",    "libcufft",   "libcurand", "libcusolver",
        "libcusparse", "libcutensor", "libcudss",   "libcufile", "libcustatevec",
        "libnccl",     "libnvshmem",  "libnpp",     "libnvjpeg", "libnvinfer",
        "libnvcuvid",  "libnvidia-",  "libnvoptix", NULL};
    static const char *const frameworks[] = {"libtorch_cuda",
                                             "libmagma",
                                             "xla_cuda_plugin",
                                             "libtensorflow",
                                             "libonnxruntime_providers",
                                             NULL};
    if (name_starts_with_any(path, nvidias)) return VENDOR_NVIDIA;
    // These two keep their own kernels in Python modules.
    bool is_framework = name_starts_with_any(path, frameworks) || strstr(path, "/cupy/") ||
                        strstr(path, "/jax_cuda");
    return is_framework ? VENDOR_FRAMEWORK : VENDOR_NONE;
}

Vendor vendor_at(const void *address) {
    Dl_info object;
    return dladdr(address, &object) ? vendor_of_object(object.dli_fname) : VENDOR_NONE;
}

Vendor vendor_of_caller(void) {
    static const char *const between[] = {"libwarpgrind", "libcuda.", "libcudart", NULL};
    u32 count;
    const HostFrame *frames = stack_frames(stack_capture(), &count);
    for (const HostFrame *frame = frames; frame < frames + count; frame++)
        if (frame->module && !name_starts_with_any(frame->module, between))
            return vendor_of_object(frame->module);
    return VENDOR_NONE;
}
