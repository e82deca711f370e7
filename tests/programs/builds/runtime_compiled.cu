// A kernel made by NVRTC, loaded as PTX, as a cubin, or after nvJitLink.
// nvcc: -lnvrtc -lnvJitLink -lcuda
#include "scenario.h"

#include <cuda.h>
#include <nvJitLink.h>
#include <nvrtc.h>

static const char source[] = "extern \"C\" __global__ void fill(int *out) {\n"
                             "    out[threadIdx.x] = 5;\n"
                             "}\n";

static std::vector<char> compiled(bool cubin) {
    nvrtcProgram program;
    const char *options[] = {cubin ? "-arch=sm_90" : "-arch=compute_90", "-lineinfo"};
    nvrtcCreateProgram(&program, source, "made.cu", 0, nullptr, nullptr);
    CHECK(nvrtcCompileProgram(program, 2, options) == NVRTC_SUCCESS);
    size_t size;
    (cubin ? nvrtcGetCUBINSize : nvrtcGetPTXSize)(program, &size);
    std::vector<char> code(size);
    (cubin ? nvrtcGetCUBIN : nvrtcGetPTX)(program, code.data());
    return code;
}

static void launch(const std::vector<char> &code, bool fixed) {
    int *out = unwritten(16);
    void *arguments[] = {&out};
    CUmodule module;
    CUfunction fill;
    CHECK(!cuModuleLoadData(&module, code.data()) && !cuModuleGetFunction(&fill, module, "fill"));
    cuLaunchKernel(fill, 1, 1, 1, 17 - fixed, 1, 1, 0, 0, arguments, 0); // expect: out-of-bounds
    CHECK(!fixed || first(out + 15) == 5);
}

// says: made.cu:2
// says: 2 | out[threadIdx.x] = 5;
// says: writes out[16]
BUG(ptx) { launch(compiled(false), fixed); }

// says: made.cu:2
BUG(cubin) { launch(compiled(true), fixed); }

// says: made.cu:2
BUG(linked) {
    std::vector<char> code = compiled(false);
    nvJitLinkHandle linker;
    const char *options[] = {"-arch=sm_90"};
    size_t size;
    nvJitLinkCreate(&linker, 1, options);
    nvJitLinkAddData(linker, NVJITLINK_INPUT_PTX, code.data(), code.size(), "made");
    CHECK(!nvJitLinkComplete(linker) && !nvJitLinkGetLinkedCubinSize(linker, &size));
    code.resize(size);
    nvJitLinkGetLinkedCubin(linker, code.data());
    launch(code, fixed);
}
