// cuBLAS and cuRAND beside a program's own kernels, and a library that is refused.
// nvcc: -lcublas -lcurand
#include "scenario.h"

#include <cublas_v2.h>
#include <curand.h>

static const float one = 1, zero = 0;

static cublasHandle_t blas() {
    cublasHandle_t handle;
    CHECK(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS);
    return handle;
}

static void multiply(const float *a, const float *b, float *c, const float *beta) {
    // clang-format off
    cublasSgemm(blas(), CUBLAS_OP_N, CUBLAS_OP_T, 2, 2, 3, &one, a, 2, b, 2, beta, c, 2); // expect short_operand: out-of-bounds // expect accumulates_into_unwritten: uninitialized
    // clang-format on
}

// says: 1 error in 1 library call; checked
BUG(short_operand) {
    float *c = unwritten<float>(4);
    multiply(counting<float>(6), counting<float>(fixed ? 6 : 5), c, &zero);
    CHECK(!fixed || downloaded(c, 4) == std::vector<float>({20, 26, 26, 35}));
}

BUG(accumulates_into_unwritten) {
    multiply(counting<float>(6), counting<float>(6), unwritten<float>(4), fixed ? &zero : &one);
}

__global__ void put(float *out) { out[threadIdx.x] = 2; }

BUG(library_on_another_stream) {
    float *x = filled<float>(8), sum;
    cublasHandle_t handle = blas();
    cudaStream_t stream;
    cudaDeviceSynchronize();
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    put<<<1, 8, 0, stream>>>(x);
    if (fixed) cublasSetStream(handle, stream);
    cublasSdot(handle, 8, x, 1, x, 1, &sum); // expect library_on_another_stream: stream-race
    CHECK(!fixed || sum == 32);
}

BUG(too_many_random_numbers) {
    curandGenerator_t generator;
    curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT);
    float *out = unwritten<float>(fixed ? 100 : 99);
    curandGenerateUniform(generator, out, 100); // expect too_many_random_numbers: out-of-bounds
    CHECK(!fixed || (first(out + 99) > 0 && first(out + 99) <= 1));
}

// says: cublasSrotm
BUG(unsupported_call) {
    float *cells = unwritten<float>(4);
    put<<<1, 1>>>(unwritten<float>(1));
    if (fixed) return;
    cublasSrotm(blas(), 1, cells + 2, 1, cells, 1, &one); // expect unsupported_call: incomplete
    first(cells + 2);
}

// says: no errors in 3 library calls; checked
OK(only_library_calls) {
    curandGenerator_t generator;
    curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT);
    float *x = unwritten<float>(6), *c = unwritten<float>(4), sum;
    curandGenerateUniform(generator, x, 6);
    multiply(x, x, c, &zero);
    cublasSasum(blas(), 4, c, 1, &sum);
}

// says: no errors in 1 launch (8 threads); the operands of 1 library call checked;
OK(kernel_and_library_call) {
    float *x = unwritten<float>(8), sum;
    put<<<1, 8>>>(x);
    cublasSasum(blas(), 8, x, 1, &sum);
}
