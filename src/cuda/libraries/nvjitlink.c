// Keeps the PTX of each cubin that nvJitLink makes. Most inputs hold theirs. LTO-IR does not, so it
// also goes into a second link, whose result is PTX.
#include "base/text.h"
#include "cuda/common/code.h"
#include "cuda/libraries/wrapped.h"

#include <pthread.h>
#include <string.h>

// Numbered as nvJitLinkInputType.
enum { INPUT_LTO_IR = 3, INPUT_ARCHIVE = 6 };

typedef struct JitLink {
    Image image;
    void *ptx_link; // NULL without -lto
    bool ptx_link_has_input;
} JitLink;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map links; // by nvJitLink's handle

static int (*real_nvJitLinkComplete)(void *handle);
static int (*real_nvJitLinkGetLinkedCubinSize)(void *handle, size_t *size);
static int (*real_nvJitLinkGetLinkedPtxSize)(void *handle, size_t *size);
static int (*real_nvJitLinkGetLinkedPtx)(void *handle, char *ptx);

static JitLink *link_of(void *handle) {
    pthread_mutex_lock(&lock);
    JitLink *link = map_get(&links, (uintptr_t)handle);
    pthread_mutex_unlock(&lock);
    return link;
}

static bool has_option(u32 count, const char *const *options, const char *wanted) {
    for (u32 i = 0; i < count; i++)
        if (options[i] && strcmp(options[i], wanted) == 0) return true;
    return false;
}

// nvJitLink insists on -arch=sm_NN or -arch=compute_NN.
static u32 arch_in(u32 count, const char *const *options) {
    u32 arch = 0;
    for (u32 i = 0; i < count; i++)
        if (options[i] && starts_with(options[i], "-arch=") && strchr(options[i], '_'))
            arch = (u32)strtoul(strchr(options[i], '_') + 1, NULL, 10);
    return arch;
}

WRAPPER(int, nvJitLinkCreate, void **handle, u32 count, const char *const *options) {
    if (!options) return real_nvJitLinkCreate(handle, count, options);
    VEC(const char *) all = {0};
    for (u32 i = 0; i < count; i++) VEC_PUSH(&all, options[i]);
    // With this, a cubin that the program saves for a later run keeps its PTX.
    if (!has_option(count, options, "-lineinfo") && !has_option(count, options, "-g"))
        VEC_PUSH(&all, "-lineinfo");
    int status = real_nvJitLinkCreate(handle, all.count, all.items);
    if (!status && !has_option(count, options, "-ptx")) {
        JitLink *link = xalloc(sizeof *link);
        link->image.arch = arch_in(count, options);
        VEC_PUSH(&all, "-ptx");
        if (has_option(count, options, "-lto"))
            real_nvJitLinkCreate(&link->ptx_link, all.count, all.items);
        pthread_mutex_lock(&lock);
        map_put(&links, (uintptr_t)*handle, link);
        pthread_mutex_unlock(&lock);
    }
    VEC_FREE(&all);
    return status;
}

WRAPPER(int, nvJitLinkDestroy, void **handle) {
    pthread_mutex_lock(&lock);
    JitLink *link = handle ? map_remove(&links, (uintptr_t)*handle) : NULL;
    pthread_mutex_unlock(&lock);
    if (link) {
        if (link->ptx_link) real_nvJitLinkDestroy(&link->ptx_link);
        image_free(&link->image);
        free(link);
    }
    return real_nvJitLinkDestroy(handle);
}

// An input whose PTX cannot be had adds none; what the program needs from it is refused later.
WRAPPER(int, nvJitLinkAddData, void *handle, int type, const void *data, size_t size,
        const char *name) {
    int status = real_nvJitLinkAddData(handle, type, data, size, name);
    JitLink *link = link_of(handle);
    if (status || !link || type == INPUT_ARCHIVE) return status;
    size_t units = link->image.ptx.count;
    if (type != INPUT_LTO_IR) code_add(&link->image, data, size, &(Error){0});
    if (link->ptx_link && link->image.ptx.count == units)
        link->ptx_link_has_input |= !real_nvJitLinkAddData(link->ptx_link, type, data, size, name);
    return status;
}

WRAPPER(int, nvJitLinkAddFile, void *handle, int type, const char *path) {
    int status = real_nvJitLinkAddFile(handle, type, path);
    JitLink *link = link_of(handle);
    if (status || !link || type == INPUT_ARCHIVE) return status;
    size_t units = link->image.ptx.count;
    if (type != INPUT_LTO_IR) code_add_file(&link->image, path, &(Error){0});
    if (link->ptx_link && link->image.ptx.count == units)
        link->ptx_link_has_input |= !real_nvJitLinkAddFile(link->ptx_link, type, path);
    return status;
}

static bool add_optimised(JitLink *link) {
    size_t size = 0;
    if (real_nvJitLinkComplete(link->ptx_link) ||
        real_nvJitLinkGetLinkedPtxSize(link->ptx_link, &size))
        return false;
    char *ptx = xalloc(size + 1);
    real_nvJitLinkGetLinkedPtx(link->ptx_link, ptx);
    image_add_ptx(&link->image, ptx, size);
    free(ptx);
    return true;
}

WRAPPER(int, nvJitLinkGetLinkedCubin, void *handle, void *cubin) {
    int status = real_nvJitLinkGetLinkedCubin(handle, cubin);
    JitLink *link = link_of(handle);
    size_t size = 0;
    if (status || !link || real_nvJitLinkGetLinkedCubinSize(handle, &size)) return status;
    if (link->ptx_link_has_input && !add_optimised(link)) image_free(&link->image);
    link->ptx_link_has_input = false;
    code_remember(cubin, size, &link->image);
    return status;
}

static const Wrap wraps[] = {
    WRAP(nvJitLinkCreate),
    WRAP(nvJitLinkDestroy),
    WRAP(nvJitLinkAddData),
    WRAP(nvJitLinkAddFile),
    WRAP(nvJitLinkGetLinkedCubin),
    WRAP_USE(nvJitLinkComplete),
    WRAP_USE(nvJitLinkGetLinkedCubinSize),
    WRAP_USE(nvJitLinkGetLinkedPtxSize),
    WRAP_USE(nvJitLinkGetLinkedPtx),
};

const WrappedLibrary wrapped_nvjitlink = {"libnvJitLink.", wraps, COUNT_OF(wraps)};
