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
    // expect ptx, cubin, linked: out-of-bounds
    cuLaunchKernel(fill, 1, 1, 1, 17 - fixed, 1, 1, 0, 0, arguments, 0);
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

// As tinygrad and Warp do, it builds a graph through the driver and changes it between launches.
BUG(changed_graph) {
    int *out = unwritten(16), host[16];
    void *arguments[] = {&out};
    CUmodule module;
    CUDA_KERNEL_NODE_PARAMS kernel = {nullptr, 1, 1, 1, 8, 1, 1, 0, arguments};
    cuModuleLoadData(&module, compiled(false).data());
    cuModuleGetFunction(&kernel.func, module, "fill");
    CUDA_MEMCPY3D copy = {};
    copy.srcMemoryType = CU_MEMORYTYPE_DEVICE, copy.srcDevice = (CUdeviceptr)out;
    copy.dstMemoryType = CU_MEMORYTYPE_HOST, copy.dstHost = host;
    copy.WidthInBytes = sizeof host, copy.Height = copy.Depth = 1;

    CUgraph graph;
    CUgraphExec executable;
    CUgraphNode fill, download, next;
    size_t count = 1;
    cuGraphCreate(&graph, 0);
    CHECK(!cuGraphAddKernelNode(&fill, graph, nullptr, 0, &kernel));
    CHECK(!cuGraphAddMemcpyNode(&download, graph, &fill, 1, &copy, nullptr));
    CHECK(!cuGraphNodeGetDependentNodes(fill, &next, nullptr, &count) && next == download);
    cuGraphInstantiate(&executable, graph, 0);
    kernel.blockDimX = 17 - fixed;
    // expect changed_graph: out-of-bounds
    cuGraphExecKernelNodeSetParams(executable, fill, &kernel);
    cuGraphLaunch(executable, nullptr);
    CHECK(!cuCtxSynchronize() && host[15] == 5);
}
