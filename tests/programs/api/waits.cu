// Prints which calls wait for earlier work, and which bring out a finished kernel's printf.
// waits.h100.txt is the output on a real H100, where the argument "slow" keeps the work unfinished.
#include <cublas_v2.h>
#include <cuda.h>
#include <curand.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <unistd.h>

__device__ int symbol;

__global__ void busy(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) continue;
}
__global__ void say() { printf("x"); }
static void nothing(void *) {}

typedef std::function<void()> Step;
enum { LARGE = 1 << 22 };
static const char ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n.entry k() { ret; }\n";
static bool slow;
static FILE *out;
static cudaStream_t apart, idle;
static cudaEvent_t done;

static bool waits(cudaStream_t stream, const Step &before, const Step &call) {
    before();
    cudaDeviceSynchronize();
    busy<<<1, 1, 0, stream>>>(slow ? 60000000 : 0);
    cudaEventRecord(done, stream);
    call();
    return cudaEventQuery(done) == cudaSuccess;
}

static bool flushes(const Step &before, const Step &call) {
    before();
    cudaDeviceSynchronize();
    fflush(stdout);
    long size = lseek(1, 0, SEEK_CUR);
    say<<<1, 1, 0, apart>>>();
    usleep(slow ? 5000 : 0);
    call();
    fflush(stdout);
    return lseek(1, 0, SEEK_CUR) > size;
}

static void probe(const char *text, const Step &before, const Step &call) {
    waits(apart, before, call); // the first use of a call may load code, which waits
    bool other = waits(apart, before, call), own = waits(nullptr, before, call);
    fprintf(out, "%-14s %-7s %s\n",
            other ? "device"
            : own ? "default-stream"
                  : "nothing",
            flushes(before, call) ? "prints" : "silent", text);
    if (cudaError_t status = cudaGetLastError()) fprintf(out, "  failed with %d\n", status);
}

#define AFTER(before, ...)                                                                         \
    probe(                                                                                         \
        #__VA_ARGS__, [&] { before; }, [&] { __VA_ARGS__; })
#define CALL(...) AFTER(, __VA_ARGS__)

static void memory() {
    void *device, *host, *pooled, *pageable = aligned_alloc(4096, 4096);
    size_t size;
    cudaArray_t array;
    cudaMemPool_t pool;
    auto format = cudaCreateChannelDesc<int>();
    cudaDeviceGetDefaultMemPool(&pool, 0);
    CALL(cudaMalloc(&device, 64));
    CALL(cudaMallocHost(&host, 64));
    CALL(cudaMallocArray(&array, &format, 16, 16));
    CALL(cudaMallocAsync(&pooled, 64, 0));
    CALL(cudaFree(nullptr));
    AFTER(cudaMalloc(&device, 64), cudaFree(device));
    AFTER(cudaMallocHost(&host, 64), cudaFreeHost(host));
    AFTER(cudaMallocAsync(&pooled, 64, 0), cudaFree(pooled));
    AFTER(cudaMallocAsync(&pooled, 64, 0), cudaFreeAsync(pooled, 0));
    AFTER(cudaMallocArray(&array, &format, 16, 16), cudaFreeArray(array));
    AFTER(cudaHostRegister(pageable, 4096, 0), cudaHostUnregister(pageable));
    AFTER(pageable = aligned_alloc(4096, 4096), cudaHostRegister(pageable, 4096, 0));
    CALL(cudaMemGetInfo(&size, &size));
    CALL(cudaMemPoolTrimTo(pool, 0));
}

static void copies() {
    char *device, *pinned, *pageable = (char *)calloc(LARGE, 1);
    cudaArray_t array;
    auto format = cudaCreateChannelDesc<int>();
    const cudaMemcpyKind any = cudaMemcpyDefault;
    cudaMalloc(&device, LARGE);
    cudaMallocHost(&pinned, LARGE);
    cudaMallocArray(&array, &format, 16, 16);
    CALL(cudaMemset(device, 0, LARGE));
    CALL(cudaMemset(pinned, 0, LARGE));
    CALL(cudaMemsetAsync(pinned, 0, 64));
    CALL(cudaMemcpy(device, pageable, 64, any));
    CALL(cudaMemcpy(device, pageable, LARGE, any));
    CALL(cudaMemcpy(device, pinned, 64, any));
    CALL(cudaMemcpy(pageable, device, 64, any));
    CALL(cudaMemcpy(pinned, device, 64, any));
    CALL(cudaMemcpy(device, device + 64, 64, any));
    CALL(cudaMemcpy(pinned, pinned + 64, 64, any));
    CALL(cudaMemcpy(pageable, pageable + 64, 64, any));
    CALL(cudaMemcpy(pageable, device, 0, any));
    CALL(cudaMemcpyAsync(device, pageable, 64, any));
    CALL(cudaMemcpyAsync(device, pageable, LARGE, any));
    CALL(cudaMemcpyAsync(device, pinned, 64, any));
    CALL(cudaMemcpyAsync(pageable, device, 64, any));
    CALL(cudaMemcpyAsync(pinned, device, 64, any));
    CALL(cudaMemcpyAsync(pinned, pinned + 64, 64, any));
    CALL(cudaMemcpyAsync(pinned, pinned + 64, 64, cudaMemcpyHostToHost));
    CALL(cudaMemcpyAsync(pinned, pageable, 64, any));
    CALL(cudaMemcpyAsync(pageable, pageable + 64, 64, any));
    CALL(cudaMemcpy2DAsync(pinned, 64, pinned + 1024, 64, 32, 2, any));
    CALL(cudaMemcpyPeer(device, 0, device + 64, 0, 64));
    CALL(cudaMemcpyToSymbol(symbol, pageable, 4));
    CALL(cudaMemcpyFromSymbol(pageable, symbol, 4));
    CALL(cudaMemcpy2DToArray(array, 0, 0, pageable, 64, 64, 16, any));
    CALL(cudaMemcpy2DToArray(array, 0, 0, device, 64, 64, 16, any));
    CALL(cudaMemcpy2DFromArray(pageable, 64, array, 0, 0, 64, 16, any));
}

static void objects() {
    cudaStream_t stream;
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaTextureObject_t texture;
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    cudaTextureDesc how = {};
    CUmodule module;
    CUlibrary library;
    resource.res.linear = {nullptr, cudaCreateChannelDesc<int>(), 64};
    cudaMalloc(&resource.res.linear.devPtr, 64);
    cudaStreamBeginCapture(idle, cudaStreamCaptureModeGlobal);
    busy<<<1, 1, 0, idle>>>(0);
    cudaStreamEndCapture(idle, &graph);
    CALL(cudaGetLastError());
    CALL(busy<<<1, 1, 0, idle>>>(0));
    CALL(cudaDeviceSynchronize());
    CALL(cudaStreamSynchronize(0));
    CALL(cudaStreamSynchronize(idle));
    CALL(cudaStreamQuery(idle));
    CALL(cudaStreamCreate(&stream));
    AFTER(cudaStreamCreate(&stream), cudaStreamDestroy(stream));
    AFTER(cudaEventCreate(&event), cudaEventRecord(event, idle), cudaEventSynchronize(event));
    AFTER(cudaEventRecord(event, idle), cudaEventQuery(event));
    AFTER(cudaEventCreate(&event), cudaEventRecord(event), cudaEventDestroy(event));
    CALL(cudaLaunchHostFunc(0, nothing, nullptr));
    CALL(cudaGraphInstantiate(&exec, graph));
    AFTER(cudaGraphInstantiate(&exec, graph), cudaGraphLaunch(exec, 0), cudaGraphExecDestroy(exec));
    CALL(cudaCreateTextureObject(&texture, &resource, &how, nullptr));
    AFTER(cudaCreateTextureObject(&texture, &resource, &how, 0), cudaDestroyTextureObject(texture));
    CALL(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
    CALL(cudaDeviceSetLimit(cudaLimitMaxL2FetchGranularity, 64));
    CALL(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
    CALL(cudaFuncSetAttribute(say, cudaFuncAttributeMaxDynamicSharedMemorySize, 64));
    CALL(cuModuleLoadData(&module, ptx));
    AFTER(cuModuleLoadData(&module, ptx), cuModuleUnload(module));
    AFTER(cuLibraryLoadData(&library, ptx, 0, 0, 0, 0, 0, 0), cuLibraryUnload(library));
}

static void libraries() {
    float *x, result, two = 2;
    cublasHandle_t blas;
    curandGenerator_t random;
    cudaMalloc(&x, 64);
    cudaMemset(x, 0, 64);
    AFTER(cublasCreate(&blas), cublasDestroy(blas));
    CALL(cublasCreate(&blas));
    CALL(cublasSscal(blas, 16, &two, x, 1));
    CALL(cublasSdot(blas, 16, x, 1, x, 1, &result));
    CALL(cublasSetVector(1, 4, &two, 1, x, 1));
    CALL(cublasGetVector(1, 4, x, 1, &result, 1));
    auto make = [&] { curandCreateGenerator(&random, CURAND_RNG_PSEUDO_DEFAULT); };
    AFTER((make(), curandGenerateUniform(random, x, 16)), curandDestroyGenerator(random));
    AFTER((make(), curandGenerateUniform(random, x, 16)), curandGenerateUniform(random, x, 16));
}

int main(int argc, char **) {
    slow = argc > 1;
    out = fdopen(dup(1), "w");
    dup2(fileno(tmpfile()), 1);
    cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&idle, cudaStreamNonBlocking);
    cudaEventCreate(&done);
    say<<<1, 1>>>();
    memory();
    copies();
    objects();
    libraries();
    cudaDeviceSynchronize();
}
