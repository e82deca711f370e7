// Makes NVRTC record source lines, and keeps the PTX of each cubin that a program takes from it.
#include "cuda/common/code.h"
#include "cuda/libraries/wrapped.h"

#include <string.h>

static int (*real_nvrtcGetPTXSize)(void *program, size_t *size);
static int (*real_nvrtcGetPTX)(void *program, char *ptx);
static int (*real_nvrtcGetCUBINSize)(void *program, size_t *size);

// NVRTC warns of a repeated option, and of -lineinfo beside -G.
static bool gives_lines(const char *option) {
    static const char *const known[] = {"-lineinfo", "--generate-line-info", "-G",
                                        "--device-debug"};
    for (size_t i = 0; option && i < COUNT_OF(known); i++)
        if (strcmp(option, known[i]) == 0) return true;
    return false;
}

WRAPPER(int, nvrtcCompileProgram, void *program, int count, const char *const *options) {
    if (count < 0 || (count && !options)) return real_nvrtcCompileProgram(program, count, options);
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
    if (status || real_nvrtcGetCUBINSize(program, &cubin_size) ||
        real_nvrtcGetPTXSize(program, &size) || size <= 1)
        return status;
    Image image = {0};
    VEC_PUSH(&image.ptx, (ImageText){.text = xalloc(size), .size = size - 1});
    real_nvrtcGetPTX(program, image.ptx.items[0].text);
    code_remember(cubin, cubin_size, &image);
    return status;
}

static const Wrap wraps[] = {
    WRAP(nvrtcCompileProgram), WRAP(nvrtcGetCUBIN),   WRAP_USE(nvrtcGetCUBINSize),
    WRAP_USE(nvrtcGetPTXSize), WRAP_USE(nvrtcGetPTX),
};

const WrappedLibrary wrapped_nvrtc = {"libnvrtc.", wraps, COUNT_OF(wraps)};
