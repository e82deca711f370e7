// Runs a kernel of its own, or those of the files that it is given, and prints what CUDA answers.
#include <cuda.h>

#include <cstdio>
#include <cstring>

#define SHOW(...) printf("%s = %d\n", #__VA_ARGS__, (int)(__VA_ARGS__))

__device__ int seen;

extern "C" __global__ void tell() {
#ifdef __CUDA_ARCH__
    printf("code for %d\n", seen = __CUDA_ARCH__ / 10);
#endif
}

static void ask() {
    cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, 0);
    printf("card %d%d\n", properties.major, properties.minor);
}

static void own() {
    int value = 0;
    cudaFuncAttributes attributes;
    tell<<<1, 1>>>();
    SHOW(cudaGetLastError());
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaFuncGetAttributes(&attributes, tell));
    SHOW(cudaMemcpyFromSymbol(&value, seen, sizeof value));
}

static void as_module(const char *path) {
    CUmodule module = nullptr;
    CUfunction function;
    SHOW(cuModuleLoad(&module, path));
    if (!module || cuModuleGetFunction(&function, module, "tell")) return;
    SHOW(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, nullptr));
    cuCtxSynchronize();
}

static void as_library(const char *path) {
    CUlibrary library = nullptr;
    CUkernel kernel = nullptr;
    SHOW(cuLibraryLoadFromFile(&library, path, nullptr, nullptr, 0, nullptr, nullptr, 0));
    if (library) SHOW(cuLibraryGetKernel(&kernel, library, "tell"));
    if (kernel) SHOW(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, nullptr));
    cuCtxSynchronize();
}

int main(int argc, char **argv) {
    cudaFree(nullptr);
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "ask")) ask();
        if (!strcmp(argv[i], "own")) own();
        if (!strcmp(argv[i], "module")) as_module(argv[++i]);
        if (!strcmp(argv[i], "library")) as_library(argv[++i]);
    }
}
