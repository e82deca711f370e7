// A program of the driver API alone, built as C++. Run as: PTX SCENARIO [fixed]
#include <cuda.h>

#include <cstdio>
#include <string>

static CUmodule module;

static void launch(const char *name, int threads, CUdeviceptr data, CUstream stream = nullptr) {
    CUfunction function;
    void *arguments[] = {&data};
    cuModuleGetFunction(&function, module, name);
    cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, stream, arguments, nullptr);
}

int main(int argc, char **argv) {
    std::string scenario = argv[2];
    bool fixed = argc > 3;
    CUcontext context;
    CUdeviceptr data, bias;
    CUstream stream;
    int host[17] = {}, two_hundred = 200;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuModuleLoad(&module, argv[1]);
    cuModuleGetGlobal(&bias, nullptr, module, "bias");
    cuMemcpyHtoD(bias, &two_hundred, sizeof(int));
    cuMemAlloc(&data, 16 * sizeof(int));
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    if (scenario != "uninitialized" || fixed)
        launch("number", scenario == "out-of-bounds" && !fixed ? 17 : 16, data);
    if (scenario == "race") launch("collide", fixed ? 1 : 2, data);
    if (scenario == "invalid-launch") launch("collide", fixed ? 1 : 2000, data);
    if (scenario != "stream-race" || fixed) cuCtxSynchronize();
    launch("add", 16, data, stream);
    cuStreamSynchronize(stream);
    cuCtxSynchronize();
    cuMemcpyDtoH(host, data, 16 * sizeof(int));
    cuMemFree(data);
    if (scenario == "use-after-free" && !fixed) launch("add", 1, data);
    if (scenario == "invalid-free" && !fixed) cuMemFree(data);
    cuStreamDestroy(stream);
    if (scenario == "api-error" && !fixed) cuStreamSynchronize(stream);
    printf("%d\n", host[15]);
}
