// The PTX behind each of the GPU's modules and kernels.
#include "cuda/driver/code.h"
#include "base/text.h"
#include "engine/gpu/batch/compiled.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

typedef struct Loaded {
    Library *library;
    u64 owner;
    bool in_library, in_program;
    const void *source; // a fatbin that is part of an object, and is read when first needed
} Loaded;

static Map loaded;          // by module or library
static Map kernels;         // by CUfunction or CUkernel
static Map kernels_by_name; // for functions that the driver has made, as in a graph
static Map links;           // the Image of each of the driver's linkers
static const RealKernel *latest;

static bool is_wrapper(const void *data) { return !strncmp(data, "\xb1\x43\x62\x46", 4); }

Status wrap_load(Relay *relay) {
    TRY(relay_real(relay));
    WITH_MODEL(relay);
    const void *source = RELAY_POINTER(const void, relay, 1);
    Loaded *one = xalloc(sizeof *one);
    *one = (Loaded){library_new(), *RELAY_POINTER(u64, relay, 0), strstr(relay->name, "Library"),
                    false, NULL};
    Dl_info object;
    Error ignored; // the driver has taken the code, so at worst it counts as having no PTX
    if (!strcmp(relay->name, "cuModuleLoad") || strstr(relay->name, "File")) {
        code_add_file(&one->library->image, source, &ignored);
    } else if (is_wrapper(source) && dladdr(source, &object)) {
        one->source = source;
        one->in_program = !strcmp(object.dli_fname, program_invocation_name);
    } else {
        code_add(&one->library->image, source, IMAGE_SIZE_UNKNOWN, &ignored);
    }
    map_put(&loaded, one->owner, one);
    return STATUS_OK;
}

Status wrap_unload(Relay *relay) {
    WITH_MODEL(relay);
    Loaded *one = map_remove(&loaded, relay->words[0]);
    if (one) {
        twins_unload(one->owner);
        library_unload(one->library, device_current_index());
        image_free(&one->library->image);
    }
    return relay_real(relay);
}

// These give their result through argument 0, from what argument 1 names.
Status wrap_get_module(Relay *relay) {
    TRY(relay_real(relay));
    WITH_MODEL(relay);
    Loaded *one = map_get(&loaded, relay->words[1]);
    if (one) map_put(&loaded, *RELAY_POINTER(u64, relay, 0), one);
    return STATUS_OK;
}

static void enter(u64 handle, RealKernel kernel) {
    RealKernel *known = map_get(&kernels, handle);
    if (!known) map_put(&kernels, handle, known = xalloc(sizeof *known));
    *known = kernel;
    if (!kernel.is_kernel || !map_get(&kernels_by_name, hash_text(kernel.function->name)))
        map_put(&kernels_by_name, hash_text(kernel.function->name), known);
}

Status wrap_get_kernel(Relay *relay) {
    TRY(relay_real(relay));
    WITH_MODEL(relay);
    const Loaded *one = map_get(&loaded, relay->words[1]);
    u64 handle = *RELAY_POINTER(u64, relay, 0);
    if (!one)
        map_remove(&kernels, handle);
    else
        enter(handle,
              (RealKernel){library_function(one->library, RELAY_POINTER(const char, relay, 2)),
                           one->owner, one->in_library, one->in_program,
                           strstr(relay->name, "Kernel")});
    return STATUS_OK;
}

Status wrap_get_function(Relay *relay) {
    TRY(relay_real(relay));
    WITH_MODEL(relay);
    const RealKernel *kernel = map_get(&kernels, relay->words[1]);
    if (!kernel) return STATUS_OK;
    RealKernel function = *kernel;
    function.is_kernel = false;
    enter(*RELAY_POINTER(u64, relay, 0), function);
    return STATUS_OK;
}

// cuLinkAddData(linker, type, data, size), cuLinkAddFile(linker, type, path) and
// cuLinkComplete(linker, cubin, size).
Status wrap_link(Relay *relay) {
    TRY(relay_real(relay));
    WITH_MODEL(relay);
    Image *image = map_get(&links, relay->words[0]);
    Error ignored;
    if (!image) map_put(&links, relay->words[0], image = xalloc(sizeof *image));
    image->arch = profile_current()->arch;
    if (strstr(relay->name, "Data"))
        code_add(image, RELAY_POINTER(const void, relay, 2), relay->words[3], &ignored);
    else if (strstr(relay->name, "File"))
        code_add_file(image, RELAY_POINTER(const char, relay, 2), &ignored);
    else if (relay->words[2])
        code_remember(*RELAY_POINTER(void *, relay, 1), *RELAY_POINTER(size_t, relay, 2), image);
    return STATUS_OK;
}

const RealKernel *real_kernel(u64 handle) {
    static RealKernel by_name;
    const char *name = NULL;
    if ((latest = map_get(&kernels, handle)) || !handle || REAL(cuFuncGetName, WORD(&name), handle))
        return latest;
    if (!(latest = map_get(&kernels_by_name, hash_text(name)))) return NULL;
    by_name = *latest;
    by_name.is_kernel = false;
    return latest = &by_name;
}

// PTX for a newer GPU is not what this one runs.
static bool suits_device(const char *ptx) {
    const char *target = strstr(ptx, ".target sm_");
    return !target || strtoul(target + strlen(".target sm_"), NULL, 10) <= profile_current()->arch;
}

bool real_kernel_has_ptx(const RealKernel *kernel) {
    Loaded *one = map_get(&loaded, kernel->owner);
    Image *image = &kernel->function->library->image;
    Error ignored;
    if (one && one->source) code_add(image, one->source, IMAGE_SIZE_UNKNOWN, &ignored);
    if (one) one->source = NULL;
    if (image->ptx.count && !suits_device(image->ptx.items[0].text)) image_free(image);
    return image->ptx.count;
}

u64 real_variable(const char *name) {
    u64 address = 0, size = 0;
    if (!latest) return 0;
    if (latest->in_library) {
        if (REAL(cuLibraryGetGlobal, WORD(&address), WORD(&size), latest->owner, WORD(name)))
            REAL(cuLibraryGetManaged, WORD(&address), WORD(&size), latest->owner, WORD(name));
    } else {
        REAL(cuModuleGetGlobal_v2, WORD(&address), WORD(&size), latest->owner, WORD(name));
    }
    return address;
}
