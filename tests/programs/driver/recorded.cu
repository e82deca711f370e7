// Prints what the driver API, cuBLAS and cuRAND answer, to right and wrong calls alike. The files
// recorded.*.txt hold what this program printed on an H100 with CUDA 13.0.
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime.h>
#include <curand.h>

#include <cstdio>
#include <cstring>
#include <vector>

#define SHOW(...) printf("%s: %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))

static const char ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                          ".global .u32 seven = 7;\n"
                          ".entry k(.param .u32 a, .param .u64 p) { ret; }\n";

static void contexts() {
    int n = 0, active = 0;
    unsigned flags = 0;
    CUdevice device = 0;
    CUcontext current, primary, own;
    CUdeviceptr p;
    SHOW(cuDriverGetVersion(&n));
    SHOW(cuDeviceGetCount(&n));
    SHOW(cuCtxGetCurrent(&current));
    SHOW(cuMemAlloc(&p, 4));
    SHOW(cuInit(1));
    SHOW(cuInit(0));
    SHOW(cuDeviceGet(&device, 99));
    SHOW(cuDeviceGet(&device, 0));
    SHOW(cuDeviceGetAttribute(&n, (CUdevice_attribute)9999, device));
    SHOW(cuDeviceGetAttribute(&n, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 99));
    SHOW(cuCtxGetCurrent(&current));
    SHOW(current == nullptr);
    SHOW(cuCtxGetDevice(&device));
    SHOW(cuMemAlloc(&p, 4));
    SHOW(cuCtxSynchronize());
    SHOW(cuCtxPopCurrent(&current));
    SHOW(cuDevicePrimaryCtxRelease(0));
    SHOW(cuDevicePrimaryCtxGetState(0, &flags, &active));
    SHOW(active);
    SHOW(cuDevicePrimaryCtxRetain(&primary, 0));
    SHOW(cuDevicePrimaryCtxGetState(0, &flags, &active));
    SHOW(active);
    SHOW(cuMemAlloc(&p, 4));
    SHOW(cuCtxDestroy(primary));
    SHOW(cuCtxCreate(&own, nullptr, 0, 0));
    SHOW(cuCtxPushCurrent(primary));
    SHOW(cuCtxPopCurrent(&current));
    SHOW(current == primary);
    SHOW(cuCtxGetCurrent(&current));
    SHOW(current == own);
    SHOW(cuCtxPushCurrent(nullptr));
    SHOW(cuMemAlloc(&p, 4));
    SHOW(cuCtxDestroy(own));
    SHOW(cuCtxGetCurrent(&current));
    SHOW(current == nullptr);
    SHOW(cudaFree(nullptr));
    SHOW(cuCtxGetCurrent(&current));
    SHOW(current == primary);
    SHOW(cuMemFree(p));
    SHOW(cudaGetLastError());
}

static void memory() {
    CUdeviceptr p, q, base;
    size_t size = 0;
    unsigned type = 0;
    char host[64] = {};
    void *pinned;
    cudaFree(nullptr);
    SHOW(cuMemAlloc(&p, 0));
    SHOW(cuMemAlloc(nullptr, 4));
    SHOW(cuMemAlloc(&p, (size_t)1 << 50));
    SHOW(cuMemAllocManaged(&p, 0, CU_MEM_ATTACH_GLOBAL));
    SHOW(cuMemAllocManaged(&p, 4, 0));
    SHOW(cuMemAlloc(&p, 32));
    SHOW(cuMemAllocPitch(&q, &size, 100, 3, 4));
    SHOW(size);
    SHOW(cuMemAllocPitch(&q, &size, 100, 3, 5));
    SHOW(cuMemGetAddressRange(&base, &size, p + 5));
    SHOW(base == p && size == 32);
    SHOW(cuMemGetAddressRange(&base, &size, (CUdeviceptr)host));
    SHOW(cuMemcpyHtoD(p, host, 33));
    SHOW(cuMemcpyHtoD(p, host, 0));
    SHOW(cuMemcpyHtoD(p, host, 32));
    SHOW(cuMemcpyDtoH(host, 0, 4));
    SHOW(cuMemsetD32(p + 2, 0, 1));
    SHOW(cuMemsetD32(p, 0, 9));
    SHOW(cuMemsetD16(p, 0x1234, 16));
    SHOW(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, p));
    SHOW(type);
    SHOW(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)host));
    SHOW(cuMemAllocHost(&pinned, 8));
    SHOW(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)pinned));
    SHOW(type);
    SHOW(cuMemAllocManaged(&q, 4, CU_MEM_ATTACH_GLOBAL));
    SHOW(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, q));
    SHOW(type);
    SHOW(cuMemFree(0));
    SHOW(cuMemFree(p + 4));
    SHOW(cuMemFree(p));
    SHOW(cuMemFree(p));
    SHOW(cudaGetLastError());
}

static void modules() {
    CUmodule module;
    CUfunction f, absent;
    CUdeviceptr p = 0;
    size_t size = 0, offset = 0;
    int a = 0;
    void *args[] = {&a, &p};
    cudaFree(nullptr);
    SHOW(cuModuleLoad(&module, "no such file.ptx"));
    SHOW(cuModuleLoadData(&module, nullptr));
    SHOW(cuModuleLoadData(&module, "neither PTX nor a cubin"));
    SHOW(cuModuleLoadData(&module, ".version 7.0\n.target sm_75\n.address_size 64\n.entry {"));
    SHOW(cuModuleLoadData(&module, ptx));
    SHOW(cuModuleGetFunction(&absent, module, "absent"));
    SHOW(cuModuleGetFunction(&absent, nullptr, "k"));
    SHOW(cuModuleGetFunction(&f, module, "k"));
    SHOW(cuModuleGetGlobal(&p, &size, module, "absent"));
    SHOW(cuModuleGetGlobal(&p, &size, module, "seven"));
    SHOW(size);
    SHOW(cuFuncGetParamInfo(f, 1, &offset, &size));
    SHOW(offset * 100 + size);
    SHOW(cuFuncGetParamInfo(f, 2, &offset, &size));
    SHOW(cuFuncGetAttribute(&a, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, f));
    SHOW(a);
    SHOW(cuFuncGetAttribute(&a, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, f));
    SHOW(a);
    SHOW(cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, 0, args, nullptr));
    SHOW(cuLaunchKernel(f, 0, 1, 1, 1, 1, 1, 0, 0, args, nullptr));
    SHOW(cuLaunchKernel(f, 1, 1, 1, 1025, 1, 1, 0, 0, args, nullptr));
    SHOW(cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 50000, 0, args, nullptr));
    SHOW(cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, nullptr));
    SHOW(cuLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, 0, args, nullptr));
    char buffer[32] = {};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    for (size = 8; size <= 24; size += 8)
        SHOW(cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, extra));
    size = 16;
    SHOW(cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, 0, args, extra));
    SHOW(cuCtxSynchronize());
    SHOW(cuModuleUnload(module));
    void *address = &address;
    CUdriverProcAddressQueryResult found;
    SHOW(cuGetProcAddress("cuNothing", &address, 12000, 0, &found));
    SHOW(found);
    SHOW(address == nullptr);
    SHOW(cuGetProcAddress("cuMemAlloc", &address, 12000, 0, &found));
    SHOW(address == (void *)cuMemAlloc_v2);
    SHOW(cuGetProcAddress("cuMemAlloc", &address, 99000, 0, &found));
    const char *name = "";
    SHOW(cuGetErrorName((CUresult)12345, &name));
    for (int code = 0; code < 1000; code++) {
        const char *text;
        if (cuGetErrorName((CUresult)code, &name) || cuGetErrorString((CUresult)code, &text))
            continue;
        printf("%d %s: %s\n", code, name, text);
    }
}

struct Tiling {
    CUtensorMapDataType type = CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
    unsigned rank = 2, offset = 0, misplaced = 0;
    cuuint64_t extents[5] = {64, 64, 64, 1, 1}, strides[4] = {256, 16384, 16384, 16384};
    cuuint32_t box[5] = {8, 8, 1, 1, 1}, steps[5] = {1, 1, 1, 1, 1};
    int interleave = 0, swizzle = 0, fill = 0;
};

static int encode(const Tiling &t) {
    static char *data;
    if (!data) cudaMalloc(&data, 1 << 20);
    alignas(128) char map[256];
    return cuTensorMapEncodeTiled(
        (CUtensorMap *)(map + t.misplaced), t.type, t.rank, data + t.offset, t.extents, t.strides,
        t.box, t.steps, (CUtensorMapInterleave)t.interleave, (CUtensorMapSwizzle)t.swizzle,
        CU_TENSOR_MAP_L2_PROMOTION_NONE, (CUtensorMapFloatOOBfill)t.fill);
}

#define TILING(...)                                                                                \
    {                                                                                              \
        Tiling t;                                                                                  \
        __VA_ARGS__;                                                                               \
        printf("%s: %d\n", #__VA_ARGS__, encode(t));                                               \
    }

static void tensors() {
    TILING(t.rank = 2)
    TILING(t.rank = 0)
    TILING(t.rank = 6)
    TILING(t.misplaced = 16)
    TILING(t.offset = 8)
    TILING(t.offset = 16)
    TILING(t.extents[1] = 0)
    TILING(t.extents[1] = 1ULL << 32)
    TILING(t.extents[1] = (1ULL << 32) + 1)
    TILING(t.strides[0] = 264)
    TILING(t.strides[0] = 16)
    TILING(t.strides[0] = 0)
    TILING(t.strides[0] = 1ULL << 40)
    TILING(t.box[0] = 2)
    TILING(t.box[0] = 128)
    TILING(t.box[1] = 0)
    TILING(t.box[1] = 257)
    TILING(t.box[0] = 256, t.box[1] = 224)
    TILING(t.box[0] = 256, t.box[1] = 228)
    TILING(t.box[0] = 256, t.box[1] = 229)
    TILING(t.box[0] = 256, t.box[1] = 256)
    TILING(t.steps[0] = 0)
    TILING(t.steps[0] = 2)
    TILING(t.steps[1] = 9)
    TILING(t.swizzle = 1)
    TILING(t.swizzle = 1, t.box[0] = 16)
    TILING(t.swizzle = 3, t.box[0] = 4)
    TILING(t.swizzle = 4)
    TILING(t.interleave = 1)
    TILING(t.interleave = 1, t.rank = 3)
    TILING(t.interleave = 2, t.rank = 3)
    TILING(t.interleave = 2, t.rank = 3, t.swizzle = 1)
    TILING(t.interleave = 2, t.rank = 3, t.swizzle = 1, t.offset = 16)
    TILING(t.fill = 1)
    TILING(t.fill = 1, t.type = CU_TENSOR_MAP_DATA_TYPE_INT32)
    TILING(t.type = (CUtensorMapDataType)13, t.box[0] = 32)
}

static void blas() {
    cublasHandle_t h;
    float *a, *c, one = 1, zero = 0, result = -1, host[16] = {1, -7, 3, 7};
    int index = -1;
    const cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T;
    cudaMalloc(&a, sizeof host);
    cudaMalloc(&c, sizeof host);
    SHOW(cublasCreate(&h));
    SHOW(cublasSetVector(16, 4, host, 1, a, 1));
    SHOW(cublasSetVector(16, 4, host, 0, a, 1));
    SHOW(cublasSetVector(17, 4, host, 1, a, 1));
    SHOW(cublasSetMatrix(4, 4, 4, host, 3, a, 4));
    SHOW(cublasSgemm(nullptr, N, N, 2, 2, 2, &one, a, 2, a, 2, &zero, c, 2));
    SHOW(cublasSgemm(h, N, N, -1, 2, 2, &one, a, 2, a, 2, &zero, c, 2));
    SHOW(cublasSgemm(h, N, N, 0, 2, 2, &one, a, 1, a, 2, &zero, c, 1));
    SHOW(cublasSgemm(h, N, N, 2, 2, 0, &one, a, 2, a, 1, &zero, c, 2));
    SHOW(cublasSgemm(h, N, N, 3, 2, 2, &one, a, 2, a, 2, &zero, c, 3));
    SHOW(cublasSgemm(h, T, N, 3, 2, 2, &one, a, 2, a, 2, &zero, c, 3));
    SHOW(cublasSgemm(h, N, T, 2, 3, 2, &one, a, 2, a, 2, &zero, c, 2));
    SHOW(cublasSgemm(h, N, N, 2, 2, 2, &one, a, 2, a, 2, &zero, c, 1));
    SHOW(cublasSgemm(h, (cublasOperation_t)9, N, 2, 2, 2, &one, a, 2, a, 2, &zero, c, 2));
    SHOW(cublasSgemmStridedBatched(h, N, N, 2, 2, 2, &one, a, 2, 4, a, 2, 0, &zero, c, 2, 4, -1));
    SHOW(cublasSgemv(h, N, 2, 2, &one, a, 1, a, 1, &zero, c, 1));
    SHOW(cublasSgemv(h, N, 2, 2, &one, a, 2, a, 0, &zero, c, 1));
    SHOW(cublasGemmEx(h, N, N, 2, 2, 2, &one, a, CUDA_R_32F, 2, a, CUDA_R_16F, 2, &zero, c,
                      CUDA_R_32F, 2, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    SHOW(cublasSaxpy(h, -1, &one, a, 1, c, 1));
    SHOW(cublasIsamax(h, 4, a, 1, &index));
    SHOW(index);
    SHOW(cublasIsamin(h, 4, a, 1, &index));
    SHOW(index);
    SHOW(cublasIsamax(h, 0, a, 1, &index));
    SHOW(index);
    SHOW(cublasSasum(h, 4, a, -1, &result));
    SHOW(result);
    SHOW(cublasSnrm2(h, 4, a, -1, &result));
    SHOW(result);
    SHOW(cublasSdot(h, 4, a, 1, a, -1, &result));
    SHOW(result);
    SHOW(cublasSetPointerMode(h, (cublasPointerMode_t)5));
    SHOW(cublasDestroy(h));
    SHOW(cublasDestroy(nullptr));
}

// Uniform and raw values are exact; the others go through approximate instructions on a GPU.
static void random_numbers() {
    enum { COUNT = 10000 };
    void *device;
    cudaMalloc(&device, COUNT * sizeof(float));
    std::vector<unsigned> words(COUNT);
    std::vector<float> normal(COUNT);
    for (curandRngType_t type : {CURAND_RNG_PSEUDO_DEFAULT, CURAND_RNG_PSEUDO_MTGP32,
                                 CURAND_RNG_PSEUDO_PHILOX4_32_10, CURAND_RNG_QUASI_SOBOL32}) {
        curandGenerator_t g;
        SHOW(curandCreateGenerator(&g, type));
        if (type != CURAND_RNG_QUASI_SOBOL32) SHOW(curandSetPseudoRandomGeneratorSeed(g, 1234));
        for (int round = 0; round < 2; round++) {
            SHOW(round ? curandGenerateUniform(g, (float *)device, COUNT)
                       : curandGenerate(g, (unsigned *)device, COUNT));
            cudaMemcpy(words.data(), device, COUNT * sizeof(float), cudaMemcpyDeviceToHost);
            unsigned hash = 0;
            for (unsigned word : words) hash = hash * 31 + word;
            printf("%08x %08x\n", words[0], hash);
        }
        SHOW(curandGenerateNormal(g, (float *)device, COUNT, 0, 1));
        cudaMemcpy(normal.data(), device, COUNT * sizeof(float), cudaMemcpyDeviceToHost);
        printf("%.3f %.3f\n", normal[0], normal[COUNT - 1]);
        SHOW(curandGenerateNormal(g, (float *)device, 3, 0, 1));
        SHOW(curandDestroyGenerator(g));
    }
}

int main(int argc, char **argv) {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    const struct {
        const char *name;
        void (*run)();
    } parts[] = {{"contexts", contexts}, {"memory", memory}, {"modules", modules},
                 {"tensors", tensors},   {"blas", blas},     {"random", random_numbers}};
    for (auto part : parts)
        if (argc > 1 && !strcmp(argv[1], part.name)) return part.run(), 0;
    return 2;
}
