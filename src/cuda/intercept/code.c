// The PTX behind each of the GPU's modules and kernels.
#include "cuda/common/code.h"
#include "base/text.h"
#include "cuda/common/vendors.h"
#include "cuda/intercept/intercept.h"
#include "engine/gpu/batch/compiled.h"

#include <dlfcn.h>
#include <string.h>

typedef struct LoadedCode {
    Library *library;
    GpuModule *owner;
    bool in_library;
    Vendor vendor;
    bool is_placed;     // the addresses of its functions have been read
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
    *one = (LoadedCode){library_new(), (GpuModule *)*result, .in_library = is_library};
    Dl_info object;
    Error ignored; // the driver has taken the code, so at worst it counts as having no PTX
    if (path) {
        code_add_file(&one->library->image, path, &ignored);
    } else if (is_wrapper(image) && dladdr(image, &object)) {
        one->source = image;
        one->vendor = vendor_of_object(object.dli_fname);
    } else {
        code_add(&one->library->image, image, IMAGE_SIZE_UNKNOWN, &ignored);
    }
    if (!one->source) one->vendor = vendor_of_caller();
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

static void enter_named(const void *handle, const Library *owner, const char *name,
                        bool is_kernel) {
    const LoadedCode *one = map_get(&loaded, (uintptr_t)owner);
    if (!one)
        map_remove(&kernels, (uintptr_t)handle);
    else
        enter((uintptr_t)handle, (GpuKernel){library_function(one->library, name), one->owner,
                                             one->in_library, one->vendor, is_kernel});
}

Status intercept_get_kernel(const InterceptedCall *call, Function **result, const Library *owner,
                            const char *name, bool is_kernel) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    enter_named(*result, owner, name, is_kernel);
    return STATUS_OK;
}

Status intercept_list_kernels(const InterceptedCall *call, Function **functions, u32 room,
                              const Library *owner, bool are_kernels) {
    if (functions) memset((void *)functions, 0, room * sizeof *functions);
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    for (u32 i = 0; i < room && functions && functions[i]; i++) {
        const char *name = NULL;
        if (!(are_kernels ? nvidia.cuKernelGetName
                          : nvidia.cuFuncGetName)(&name, (const GpuFunction *)functions[i]))
            enter_named(functions[i], owner, name, are_kernels);
    }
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

static const Image *image_of(LoadedCode *one) {
    if (one->source) code_add(&one->library->image, one->source, IMAGE_SIZE_UNKNOWN, &(Error){0});
    one->source = NULL;
    return &one->library->image;
}

// NVIDIA's libraries rely on what their GPUs do beyond PTX's rules, so they count as closed.
bool kernel_has_ptx(const GpuKernel *kernel) {
    if (kernel->vendor == VENDOR_NVIDIA) return false;
    LoadedCode *one = map_get(&loaded, (uintptr_t)kernel->owner);
    return (one ? image_of(one) : &kernel->function->library->image)->ptx.count;
}

static u64 read_variable(const char *name, u64 offset) {
    u64 address = kernel_variable_address(name), word = 0;
    if (address) gpu_memory_copy((uintptr_t)&word, address + offset, sizeof word);
    return word;
}

static bool calls_through_pointers(const Image *image) {
    VEC_EACH (unit, &image->ptx)
        if (strstr(unit->text, ".callprototype") || strstr(unit->text, ".calltargets")) return true;
    return false;
}

void code_place_functions(GpuModule *owner) {
    LoadedCode *one = map_get(&loaded, (uintptr_t)owner);
    Module *module = NULL;
    if (!one || one->is_placed || one->vendor) return;
    one->is_placed = true;
    if (!calls_through_pointers(image_of(one)) || library_module(one->library, NULL, &module))
        return;
    const GpuKernel *before = latest, any = {.owner = one->owner, .in_library = one->in_library};
    latest = &any;
    gpu_memory_use_context();
    module_place_functions(module, read_variable);
    latest = before;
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
