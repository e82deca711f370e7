// The PTX behind each of the GPU's modules and kernels.
#include "cuda/common/code.h"
#include "base/text.h"
#include "cuda/intercept/intercept.h"
#include "engine/gpu/batch/compiled.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

typedef struct LoadedCode {
    Library *library;
    GpuModule *owner;
    bool in_library, in_program;
    const void *source; // a fatbin that is part of an object, and is read when first needed
} LoadedCode;

static Map loaded;          // by module or library
static Map kernels;         // by CUfunction or CUkernel
static Map kernels_by_name; // for functions that the driver has made, as in a graph
static Map links;           // the Image of each of the driver's linkers
static const GpuKernel *latest;

static bool is_wrapper(const void *data) { return !strncmp(data, "\xb1\x43\x62\x46", 4); }

Status intercept_load(const InterceptedCall *call, Library **result, const void *image,
                      const char *path, bool is_library) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    LoadedCode *one = xalloc(sizeof *one);
    *one = (LoadedCode){library_new(), (GpuModule *)*result, is_library, false, NULL};
    Dl_info object;
    Error ignored; // the driver has taken the code, so at worst it counts as having no PTX
    if (path) {
        code_add_file(&one->library->image, path, &ignored);
    } else if (is_wrapper(image) && dladdr(image, &object)) {
        one->source = image;
        one->in_program = !strcmp(object.dli_fname, program_invocation_name);
    } else {
        code_add(&one->library->image, image, IMAGE_SIZE_UNKNOWN, &ignored);
    }
    map_put(&loaded, (uintptr_t)one->owner, one);
    return STATUS_OK;
}

Status intercept_unload(const InterceptedCall *call, const Library *owner) {
    WITH_MODEL(call);
    LoadedCode *one = map_remove(&loaded, (uintptr_t)owner);
    if (one) {
        compiled_unload(one->owner);
        library_unload(one->library, device_current_index());
        image_free(&one->library->image);
    }
    return call_nvidia(call);
}

Status intercept_get_module(const InterceptedCall *call, Library **module, const Library *library) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    LoadedCode *one = map_get(&loaded, (uintptr_t)library);
    if (one) map_put(&loaded, (uintptr_t)*module, one);
    return STATUS_OK;
}

static void enter(u64 handle, GpuKernel kernel) {
    GpuKernel *known = map_get(&kernels, handle);
    if (!known) map_put(&kernels, handle, known = xalloc(sizeof *known));
    *known = kernel;
    if (!kernel.is_kernel || !map_get(&kernels_by_name, hash_text(kernel.function->name)))
        map_put(&kernels_by_name, hash_text(kernel.function->name), known);
}

Status intercept_get_kernel(const InterceptedCall *call, Function **result, const Library *owner,
                            const char *name, bool is_kernel) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    const LoadedCode *one = map_get(&loaded, (uintptr_t)owner);
    if (!one)
        map_remove(&kernels, (uintptr_t)*result);
    else
        enter((uintptr_t)*result, (GpuKernel){library_function(one->library, name), one->owner,
                                              one->in_library, one->in_program, is_kernel});
    return STATUS_OK;
}

Status intercept_get_function(const InterceptedCall *call, Function **result, const void *kernel) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    const GpuKernel *known = map_get(&kernels, (uintptr_t)kernel);
    if (!known) return STATUS_OK;
    GpuKernel function = *known;
    function.is_kernel = false;
    enter((uintptr_t)*result, function);
    return STATUS_OK;
}

static Image *image_of_link(const Linker *link) {
    Image *image = map_get(&links, (uintptr_t)link);
    if (!image) map_put(&links, (uintptr_t)link, image = xalloc(sizeof *image));
    return image;
}

Status intercept_link_data(const InterceptedCall *call, const Linker *link, const void *data,
                           size_t size) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    code_add(image_of_link(link), data, size, &(Error){0});
    return STATUS_OK;
}

Status intercept_link_file(const InterceptedCall *call, const Linker *link, const char *path) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    code_add_file(image_of_link(link), path, &(Error){0});
    return STATUS_OK;
}

Status intercept_link_complete(const InterceptedCall *call, const Linker *link, void **cubin,
                               const size_t *size) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    if (size) code_remember(*cubin, *size, image_of_link(link));
    return STATUS_OK;
}

const GpuKernel *kernel_of_handle(const GpuFunction *handle) {
    static GpuKernel by_name;
    const char *name = NULL;
    if ((latest = map_get(&kernels, (uintptr_t)handle)) || nvidia.cuFuncGetName(&name, handle))
        return latest;
    if (!(latest = map_get(&kernels_by_name, hash_text(name)))) return NULL;
    by_name = *latest;
    by_name.is_kernel = false;
    return latest = &by_name;
}

bool kernel_has_ptx(const GpuKernel *kernel) {
    LoadedCode *one = map_get(&loaded, (uintptr_t)kernel->owner);
    Image *image = &kernel->function->library->image;
    Error ignored;
    if (one && one->source) code_add(image, one->source, IMAGE_SIZE_UNKNOWN, &ignored);
    if (one) one->source = NULL;
    return image->ptx.count;
}

u64 kernel_variable_address(const char *name) {
    u64 address = 0, size = 0;
    if (!latest) return 0;
    if (latest->in_library) {
        if (nvidia.cuLibraryGetGlobal(&address, &size, latest->owner, name))
            nvidia.cuLibraryGetManaged(&address, &size, latest->owner, name);
    } else {
        nvidia.cuModuleGetGlobal_v2(&address, &size, latest->owner, name);
    }
    return address;
}
