// Makes NVRTC record source lines, and keeps the source that a program gives it and the PTX of each
// cubin that it takes. A library's own compilations are left as they are: cuDNN's fail otherwise.
#include "base/settings.h"
#include "cuda/common/code.h"
#include "cuda/common/vendors.h"
#include "cuda/libraries/wrapped.h"
#include "finding/kept_source.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static int (*real_nvrtcGetPTXSize)(void *program, size_t *size);
static int (*real_nvrtcGetPTX)(void *program, char *ptx);
static int (*real_nvrtcGetCUBINSize)(void *program, size_t *size);

// On the CPU engine every kernel needs its PTX.
static bool is_left_alone(void) { return settings()->driver && vendor_of_caller(); }

static bool file_holds(const char *path, const char *text) {
    struct stat status;
    size_t size = strlen(text);
    if (stat(path, &status) || !S_ISREG(status.st_mode) || (size_t)status.st_size != size)
        return false;
    FILE *file = fopen(path, "rbe");
    if (!file) return false;
    char *bytes = xalloc(size + 1);
    bool same = fread(bytes, 1, size, file) == size && !memcmp(bytes, text, size);
    free(bytes);
    fclose(file);
    return same;
}

WRAPPER(int, nvrtcCreateProgram, void **program, const char *source, const char *name, int count,
        const char *const *headers, const char *const *header_names) {
    if (!source || is_left_alone() || (name && file_holds(name, source)))
        return real_nvrtcCreateProgram(program, source, name, count, headers, header_names);
    char *marked = kept_source_mark(source, name ?: "");
    int status = real_nvrtcCreateProgram(program, marked, name, count, headers, header_names);
    free(marked);
    return status;
}

// NVRTC warns of a repeated option, and of -lineinfo beside -G.
static bool gives_lines(const char *option) {
    static const char *const known[] = {"-lineinfo", "--generate-line-info", "-G",
                                        "--device-debug"};
    for (size_t i = 0; option && i < COUNT_OF(known); i++)
        if (strcmp(option, known[i]) == 0) return true;
    return false;
}

WRAPPER(int, nvrtcCompileProgram, void *program, int count, const char *const *options) {
    if (count < 0 || (count && !options) || is_left_alone())
        return real_nvrtcCompileProgram(program, count, options);
    VEC(const char *) all = {0};
    bool has_lines = false;
    for (int i = 0; i < count; i++) {
        has_lines |= gives_lines(options[i]);
        VEC_PUSH(&all, options[i]);
    }
    if (!has_lines) VEC_PUSH(&all, "-lineinfo");
    int status = real_nvrtcCompileProgram(program, (int)all.count, all.items);
    VEC_FREE(&all);
    return status;
}

WRAPPER(int, nvrtcGetCUBIN, void *program, char *cubin) {
    int status = real_nvrtcGetCUBIN(program, cubin);
    size_t size = 0, cubin_size = 0;
    if (status || is_left_alone() || real_nvrtcGetCUBINSize(program, &cubin_size) ||
        real_nvrtcGetPTXSize(program, &size) || size <= 1)
        return status;
    Image image = {0};
    VEC_PUSH(&image.ptx, (ImageText){.text = xalloc(size), .size = size - 1});
    real_nvrtcGetPTX(program, image.ptx.items[0].text);
    code_remember(cubin, cubin_size, &image);
    return status;
}

static const Wrap wraps[] = {
    WRAP(nvrtcCreateProgram),    WRAP(nvrtcCompileProgram), WRAP(nvrtcGetCUBIN),
    WRAP_USE(nvrtcGetCUBINSize), WRAP_USE(nvrtcGetPTXSize), WRAP_USE(nvrtcGetPTX),
};

const WrappedLibrary wrapped_nvrtc = {"libnvrtc.", wraps, COUNT_OF(wraps)};
