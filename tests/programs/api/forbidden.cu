// Misuse that shows only in what else the program has done.
// nvcc: -lcublas -lcurand
#include "scenario.h"

#include <cublas_v2.h>
#include <curand.h>

__global__ void set(int **data) { **data = 1; } // expect pool_of_another_device: out-of-bounds

// options: --devices=2
// says: cudaMemPoolSetAccess
BUG(pool_of_another_device) {
    int *data;
    cudaMemPool_t pool;
    cudaMemAccessDesc grant = {{cudaMemLocationTypeDevice, 1}, cudaMemAccessFlagsProtReadWrite};
    cudaDeviceGetDefaultMemPool(&pool, 0);
    cudaMallocAsync(&data, 128, nullptr);
    if (fixed) cudaMemPoolSetAccess(pool, &grant, 1);
    cudaDeviceSynchronize();
    cudaSetDevice(1);
    if (!fixed) cudaDeviceEnablePeerAccess(0, 0);
    set<<<1, 1>>>(filled(1, data));
}

static const float one = 1;
constexpr auto N = CUBLAS_OP_N;

static cublasHandle_t new_handle() {
    cublasHandle_t handle;
    cublasCreate(&handle);
    return handle;
}

// The blocks of one matrix interleave, as in a factorisation.
BUG(product_in_place) {
    float *m = filled<float>(64), *c = m + (fixed ? 36 : 35);
    // expect product_in_place: api-error
    cublasSgemm(new_handle(), N, N, 4, 4, 4, &one, m + 4, 8, m + 32, 8, &one, c, 8);
}

BUG(batch_with_one_result) {
    float *a = filled<float>(16), *c = filled<float>(32);
    float **inputs = filled(2, a), **results = uploaded<float *>({c, fixed ? c + 16 : c});
    // expect batch_with_one_result: api-error
    cublasSgemmBatched(new_handle(), N, N, 4, 4, 4, &one, inputs, 4, inputs, 4, &one, results, 4,
                       2);
}

// says: Call cublasSetStream first
BUG(handle_left_in_the_default_stream) {
    float *x = filled<float>(16);
    cudaStream_t stream;
    cublasHandle_t handle = new_handle();
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaDeviceSynchronize();
    if (fixed) cublasSetStream(handle, stream);
    cudaMemsetAsync(x, 0, 16 * sizeof(float), stream);
    cublasSscal(handle, 16, &one, x, 1); // expect handle_left_in_the_default_stream: stream-race
}

// never says: cublasSetStream
BUG(copy_without_a_handle) {
    float *x = filled<float>(16), host[16];
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaDeviceSynchronize();
    cudaMemsetAsync(x, 0, sizeof host, stream);
    if (fixed) cudaStreamSynchronize(stream);
    cublasGetVector(16, sizeof(float), x, 1, host, 1); // expect copy_without_a_handle: stream-race
}

BUG(workspace_of_two_streams) {
    char *workspace = unwritten<char>(2 << 20);
    float *a = filled<float>(16), *c = filled<float>(32);
    cudaDeviceSynchronize();
    for (int i = 0; i < 2; i++) {
        cublasHandle_t handle = new_handle();
        cudaStream_t stream;
        cudaStreamCreate(&stream);
        cublasSetStream(handle, stream);
        cublasSetWorkspace(handle, workspace + (fixed * i << 20), 1 << 20);
        // expect workspace_of_two_streams: stream-race
        cublasSgemm(handle, N, N, 4, 4, 4, &one, a, 4, a, 4, &one, c + 16 * i, 4);
    }
}

BUG(freed_workspace) {
    char *workspace = unwritten<char>(1 << 20);
    float *a = filled<float>(16), *c = filled<float>(16);
    cublasHandle_t handle = new_handle();
    cublasSetWorkspace(handle, workspace, 1 << 20);
    cudaFree(workspace); // expect freed_workspace: use-after-free
    if (fixed) cublasSetStream(handle, nullptr);
    cublasSgemm(handle, N, N, 4, 4, 4, &one, a, 4, a, 4, &one, c, 4);
}

// options: --devices=2
BUG(handle_of_another_device) {
    cublasHandle_t handle = new_handle();
    cudaSetDevice(1);
    if (fixed) handle = new_handle();
    cublasSscal(handle, 4, &one, filled<float>(4), 1); // expect handle_of_another_device: api-error
}

// options: --devices=2
BUG(operand_on_another_device) {
    float *x = filled<float>(4);
    cudaDeviceSynchronize();
    cudaSetDevice(1);
    if (fixed) cudaDeviceEnablePeerAccess(0, 0);
    cublasSscal(new_handle(), 4, &one, x, 1); // expect operand_on_another_device: api-error
}

BUG(generator_destroyed_before_its_graph) {
    float *out = unwritten<float>(64);
    curandGenerator_t generator;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT);
    curandSetStream(generator, stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    // expect generator_destroyed_before_its_graph: use-after-free
    curandGenerateNormal(generator, out, 64, 0, 1);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    if (!fixed) curandDestroyGenerator(generator);
    cudaGraphLaunch(executable, stream);
    cudaStreamSynchronize(stream);
}
