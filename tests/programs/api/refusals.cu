// Prints how calls answer where the manuals forbid something or leave it open. The argument names a
// part. refusals.h100.txt has each part's output on a real H200.
#include <cublas_v2.h>
#include <curand.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#define SHOW(...) (printf("%s = %d\n", #__VA_ARGS__, (int)(__VA_ARGS__)), cudaGetLastError())

__global__ void idle() {}
__global__ void take(void **block, bool really) { *block = really ? malloc(64) : nullptr; }
__global__ void say(bool really) {
    if (really) printf("(said)\n");
}

alignas(4096) static float host[1024];
static float *a, *b, *c;

static void limits() {
    idle<<<1, 1>>>();
    SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
    SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 2 << 20));
    take<<<1, 1>>>((void **)a, false);
    cudaDeviceSynchronize();
    SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
    SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20));
    SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 8 << 20));
    SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 4 << 20));
    say<<<1, 1>>>(false);
    cudaDeviceSynchronize();
    SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 4 << 20));
    SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 8 << 20));
    SHOW(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
    cudaDeviceReset();
    SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20));
}

static void heap() {
    void *block;
    take<<<1, 1>>>((void **)a, true);
    cudaMemcpy(&block, a, sizeof block, cudaMemcpyDeviceToHost);
    SHOW(cudaMemcpy(block, host, 64, cudaMemcpyHostToDevice));
    SHOW(cudaMemset(block, 0, 64));
    SHOW(cudaMemcpy(host, block, 64, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(b, block, 64, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpyAsync(block, b, 64, cudaMemcpyDeviceToDevice));
    SHOW(cudaDeviceSynchronize());
}

static void read_only() {
    SHOW(cudaHostRegister(host, sizeof host, cudaHostRegisterReadOnly));
    SHOW(cudaMemcpy(a, host, 64, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(host, a, 64, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpyAsync(host, a, 64, cudaMemcpyDeviceToHost));
    SHOW(cudaMemset(host, 0, 64));
    SHOW(cudaDeviceSynchronize());
}

static void blas() {
    const cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T;
    const float one = 1, zero = 0;
    cublasHandle_t h;
    cublasCreate(&h);
    SHOW(cublasSgeam(h, N, N, 4, 4, &one, c, 4, &one, b, 4, c, 4));
    SHOW(cublasSgeam(h, T, N, 4, 4, &one, c, 4, &one, b, 4, c, 4));
    SHOW(cublasSgeam(h, T, N, 4, 4, &zero, c, 4, &one, b, 4, c, 4));
    SHOW(cublasSgeam(h, N, N, 4, 4, &one, c, 8, &one, b, 4, c, 4));
    SHOW(cublasSgeam(h, N, T, 4, 4, &one, a, 4, &one, c, 4, c, 4));
    SHOW(cublasSgeam(h, N, T, 4, 4, &one, a, 4, &zero, c, 4, c, 4));
    SHOW(cublasSgeam(h, N, N, 4, 4, &one, a, 4, &zero, c, 8, c, 4));
    SHOW(cublasSetWorkspace(h, a, 4096));
    SHOW(cublasSetWorkspace(h, a + 4, 1024));
    SHOW(cublasSetWorkspace(h, a + 32, 1024));
    SHOW(cublasSetWorkspace(h, a + 64, 1024));
    SHOW(cublasSetWorkspace(h, nullptr, 0));
    SHOW(cudaDeviceSynchronize());
}

// cuBLAS accepts these, and leaves the result undefined.
static void overlap() {
    const cublasOperation_t N = CUBLAS_OP_N;
    const float one = 1;
    cublasHandle_t h;
    cublasCreate(&h);
    SHOW(cublasSgemm(h, N, N, 4, 4, 4, &one, c, 4, b, 4, &one, c, 4));
    SHOW(cublasSgemv(h, N, 4, 4, &one, a, 4, c, 1, &one, c, 1));
    SHOW(cublasSgemmStridedBatched(h, N, N, 4, 4, 4, &one, a, 4, 0, b, 4, 0, &one, c, 4, 0, 8));
    SHOW(cublasSgemmStridedBatched(h, N, N, 4, 4, 4, &one, a, 4, 0, b, 4, 0, &one, c, 4, 8, 8));
}

static unsigned first_number() {
    unsigned number;
    cudaMemcpy(&number, c, sizeof number, cudaMemcpyDeviceToHost);
    return number;
}

// Which draws of an ordinary generator a graph's launches give, and a call after them.
static void random_graphs() {
    enum { COUNT = 16384, DRAWS = 6 };
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    for (int type : {CURAND_RNG_PSEUDO_XORWOW, CURAND_RNG_PSEUDO_MRG32K3A, CURAND_RNG_PSEUDO_MTGP32,
                     CURAND_RNG_PSEUDO_PHILOX4_32_10, CURAND_RNG_QUASI_SCRAMBLED_SOBOL32}) {
        curandGenerator_t plain, captured;
        unsigned draws[DRAWS];
        curandCreateGenerator(&plain, (curandRngType_t)type);
        for (unsigned &draw : draws)
            draw = (curandGenerate(plain, (unsigned *)c, COUNT), first_number());
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        curandCreateGenerator(&captured, (curandRngType_t)type);
        curandSetStream(captured, stream);
        curandGenerate(captured, (unsigned *)c, COUNT);
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        int status = curandGenerate(captured, (unsigned *)c, COUNT);
        cudaStreamEndCapture(stream, &graph);
        cudaGraphInstantiate(&executable, graph);
        printf("(type %d: status %d, draws", type, status);
        for (int round = 0; round < 4; round++) {
            if (round < 3) cudaGraphLaunch(executable, stream);
            if (round == 3) curandGenerate(captured, (unsigned *)c, COUNT);
            int which = DRAWS - 1;
            for (unsigned number = first_number(); which >= 0 && draws[which] != number;) which--;
            printf(" %d", which);
        }
        puts(")");
    }
}

int main(int, char **argv) {
    for (float **each : {&a, &b, &c}) {
        cudaMalloc(each, 1 << 16);
        cudaMemset(*each, 0, 1 << 16);
    }
#define PART(name)                                                                                 \
    if (!strcmp(argv[1], #name)) name()
    PART(limits);
    PART(heap);
    PART(read_only);
    PART(blas);
    PART(overlap);
    PART(random_graphs);
}
