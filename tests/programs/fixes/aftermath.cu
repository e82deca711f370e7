// Faults of a kernel that takes indices from a race's results are folded into a note on that race,
// but only for as long as the buffer holds those results.
// nvcc: -lcublas
#include "scenario.h"

#include <cublas_v2.h>

constexpr int N = 64, BYTES = N * sizeof(int);

// Whoever wins, every index is 0 or 1.
template <bool mend> __global__ void make_indices(int *indices) {
    __shared__ int tile[N];
    tile[threadIdx.x] = 0;
    __syncthreads();
    tile[threadIdx.x] = 1; // expect: race
    if constexpr (mend) __syncthreads();
    indices[threadIdx.x] = tile[N - 1 - threadIdx.x];
}

static int *after_race(bool fixed, int *indices = unwritten(N)) {
    (fixed ? make_indices<true> : make_indices<false>)<<<1, N>>>(indices);
    return indices;
}

__global__ void gather(int *out, const int *in, const int *indices) {
    // expect upload, cleared, in_pieces, pitched, from_device, from_library: out-of-bounds
    out[threadIdx.x] = in[indices[threadIdx.x] + 8];
}

static void overrun(bool fixed, const int *indices) {
    gather<<<1, N>>>(unwritten(N), filled(fixed ? 10 : 8), indices);
}

static void library_copy(int *to, const int *from) {
    cublasHandle_t blas;
    cublasCreate(&blas);
    CHECK(!cublasScopy(blas, N, (const float *)from, 1, (float *)to, 1));
}

// never says: may follow
BUG(upload) {
    int *indices = after_race(fixed), zeros[N] = {};
    cudaMemcpy(indices, zeros, BYTES, cudaMemcpyHostToDevice);
    overrun(fixed, indices);
}

BUG(cleared) {
    int *indices = after_race(fixed);
    cudaMemsetAsync(indices, 0, BYTES);
    overrun(fixed, indices);
}

BUG(in_pieces) {
    int *indices = after_race(fixed);
    for (int quarter : {2, 0, 3, 1}) cudaMemset(indices + quarter * N / 4, 0, BYTES / 4);
    overrun(fixed, indices);
}

// Nobody fills the padding between rows.
BUG(pitched) {
    int *indices;
    size_t pitch;
    cudaMallocPitch(&indices, &pitch, BYTES, 3);
    cudaMemset2D(after_race(fixed, indices), pitch, 0, BYTES, 3);
    overrun(fixed, indices);
}

BUG(from_device) {
    int *indices = after_race(fixed);
    cudaMemcpy(indices, filled(N), BYTES, cudaMemcpyDeviceToDevice);
    overrun(fixed, indices);
}

BUG(from_library) {
    int *indices = after_race(fixed);
    library_copy(indices, filled(N));
    overrun(fixed, indices);
}

// says: Their 1 finding may follow
BUG(half_cleared) {
    int *indices = after_race(fixed);
    for (int i = 0; i < 2; i++) cudaMemset(indices, 0, BYTES / 2);
    overrun(fixed, indices);
}

// says: Their 1 finding may follow
BUG(raced_between_halves) {
    int *indices = after_race(fixed);
    cudaMemset(indices, 0, BYTES / 2);
    cudaMemset(after_race(fixed, indices) + N / 2, 0, BYTES / 2);
    overrun(fixed, indices);
}

// says: Their 1 finding may follow
BUG(from_other_results) {
    int *indices = after_race(fixed);
    cudaMemcpy(indices, after_race(fixed), BYTES, cudaMemcpyDeviceToDevice);
    library_copy(indices, after_race(fixed));
    overrun(fixed, indices);
}
