// NVIDIA's own libraries on the GPU engine: their operands, and kernels that have only pointers.
// nvcc: -lcublas -lcurand -lcufft
#include "scenario.h"
#include <cublas_v2.h>
#include <cufft.h>
#include <curand.h>

constexpr int N = 32;
const float one = 1, zero = 0;

__global__ void sum(const float *in, int count, float *total) {
    for (int i = 0; i < count; i++)
        // expect short_result, captured_short_result: uninitialized
        // expect short_draw, beside_a_transform: uninitialized
        if (in[i] > -1) *total += in[i]; // expect other_stream: stream-race
}

float sum_of(const float *in, int count) {
    float *total = uploaded(std::vector<float>(1));
    sum<<<1, 1>>>(in, count, total);
    return downloaded(total, 1)[0];
}

float *ones(int count) { return uploaded(std::vector<float>(count, 1)); }

void multiply(const float *a, float *c, int columns, cudaStream_t stream = nullptr) {
    cublasHandle_t blas;
    float *b = ones(N * N);
    cublasCreate(&blas);
    cublasSetStream(blas, stream);
    cudaDeviceSynchronize();
    // expect small_operand: out-of-bounds // expect unwritten_operand: uninitialized
    cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, N, columns, N, &one, a, N, b, N, &zero, c, N);
}

BUG(small_operand) { multiply(ones(N * N - !fixed), unwritten<float>(N * N), N); }
BUG(unwritten_operand) { multiply(fixed ? ones(N * N) : unwritten<float>(N * N), ones(N * N), N); }

BUG(unwritten_addend) {
    float *a = ones(N * N), *c = unwritten<float>(N * N);
    cublasHandle_t blas;
    cublasCreate(&blas);
    // expect unwritten_addend: uninitialized
    cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, &one, a, N, a, N, fixed ? &zero : &one, c,
                N);
}

BUG(short_result) {
    float *c = unwritten<float>(N * N);
    multiply(ones(N * N), c, N - !fixed);
    CHECK(sum_of(c, N * N) == N * N * N || !fixed);
}

BUG(other_stream) {
    float *c = ones(N * N), *total = ones(1);
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    multiply(ones(N * N), c, N, stream);
    if (fixed) cudaStreamSynchronize(stream);
    sum<<<1, 1>>>(c + N, 1, total);
    cudaDeviceSynchronize();
}

// says: 2 library calls
OK(results_on_the_host) {
    cublasHandle_t blas;
    float *x = ones(N), dot = 0, total = 0;
    cublasCreate(&blas);
    CHECK(!cublasSdot(blas, N, x, 1, x, 1, &dot) && !cublasSasum(blas, N, x, 1, &total));
    CHECK(dot == N && total == N);
}

BUG(short_draw) {
    float *numbers = unwritten<float>(N);
    curandGenerator_t generator;
    curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10);
    CHECK(!curandGenerateNormal(generator, numbers, fixed ? N : N - 2, 100, 0.5));
    CHECK(fabs(sum_of(numbers, N) / N - 100) < 1 || !fixed);
}

BUG(beside_a_transform) {
    float *in = ones(2 * N), *out = unwritten<float>(2 * N), *other = unwritten<float>(N);
    cufftHandle plan;
    cufftPlan1d(&plan, N, CUFFT_C2C, 1);
    CHECK(!cufftExecC2C(plan, (cufftComplex *)in, (cufftComplex *)out, CUFFT_FORWARD));
    CHECK(sum_of(fixed ? out : other, 2) == 2 * N || !fixed);
}

BUG(captured_short_result) {
    float *a = ones(N * N), *c = unwritten<float>(N * N);
    cublasHandle_t blas;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cublasCreate(&blas);
    cudaStreamCreate(&stream);
    cublasSetStream(blas, stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, N, N - !fixed, N, &one, a, N, a, N, &zero, c, N);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph, 0);
    cudaGraphLaunch(executable, stream);
    CHECK(sum_of(c, N * N) == N * N * N || !fixed);
}
