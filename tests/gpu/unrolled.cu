// Kernels with so many accesses that they are instrumented in the form for long ones.
// nvcc: -arch=sm_80
#include "scenario.h"

#include <cuda_fp16.h>
#include <mma.h>

using namespace nvcuda;

constexpr int TAPS = 1200, THREADS = 32, BLOCKS = 6, OUTPUTS = BLOCKS * THREADS;

// Its taps are bytes, of which it takes every third.
__global__ void filter(const int *in, const unsigned char *taps, int *out) {
    int i = blockIdx.x * THREADS + threadIdx.x, sum = 0;
#pragma unroll
    for (int k = 0; k < TAPS; k++)
        // expect last_tap: out-of-bounds
        sum += in[i + k] * taps[3 * k]; // expect beside_a_writer: stream-race
    if (sum) out[i] = sum;              // expect unwritten_tap, unwritten_input: uninitialized
}

__global__ void fill_taps(unsigned char *taps, int left_out) {
    for (int k = 0; k < TAPS; k++)
        if (k != left_out) taps[3 * k] = 2;
}

unsigned char *taps_without(int left_out) {
    unsigned char *taps = unwritten<unsigned char>(3 * TAPS);
    fill_taps<<<1, 1>>>(taps, left_out);
    return taps;
}

int *ones(int count) { return uploaded(std::vector<int>(count, 1)); }

int *run_filter(const int *in, const unsigned char *taps) {
    int *out = filled(OUTPUTS);
    filter<<<BLOCKS, THREADS>>>(in, taps, out);
    return out;
}

BUG(last_tap) {
    CHECK(first(run_filter(ones(OUTPUTS + TAPS - 1 - !fixed), taps_without(-1))) == 2 * TAPS);
}

BUG(unwritten_tap) {
    int *out = run_filter(ones(OUTPUTS + TAPS), taps_without(fixed ? -1 : 777));
    CHECK(!fixed || first(out) == 2 * TAPS);
}

BUG(unwritten_input) {
    int *in = unwritten(OUTPUTS + TAPS);
    cudaMemcpy(in, ones(OUTPUTS + TAPS), (OUTPUTS + TAPS - 1 - !fixed) * sizeof(int),
               cudaMemcpyDeviceToDevice);
    CHECK(first(run_filter(in, taps_without(-1))) == 2 * TAPS);
}

BUG(beside_a_writer) {
    int *in = ones(OUTPUTS + TAPS), *out = filled(OUTPUTS);
    unsigned char *taps = taps_without(-1);
    cudaStream_t a, b;
    cudaStreamCreate(&a);
    cudaStreamCreate(&b);
    filter<<<BLOCKS, THREADS, 0, a>>>(in, taps, out);
    cudaMemsetAsync(taps + 300 + fixed, 2, 1, b);
    cudaDeviceSynchronize();
}

constexpr int SIDE = 16, TILE = SIDE * SIDE, STEPS = 160;

// A block that is in no sample takes its second tile from `last_at`.
__global__ void multiply(float *out, int last_at) {
    __shared__ __align__(32) half tiles[2 * TILE];
    const half *second = tiles + (blockIdx.x == BLOCKS - 2 ? last_at : TILE);
    wmma::fragment<wmma::matrix_a, SIDE, SIDE, SIDE, half, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, SIDE, SIDE, SIDE, half, wmma::col_major> b;
    wmma::fragment<wmma::accumulator, SIDE, SIDE, SIDE, float> sum;
    wmma::fill_fragment(sum, 0);
    for (int i = threadIdx.x; i < 2 * TILE; i += THREADS) tiles[i] = 1;
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        __syncthreads();
        wmma::load_matrix_sync(a, tiles, SIDE);
        wmma::load_matrix_sync(b, second, SIDE); // expect tile_too_far: out-of-bounds
        wmma::mma_sync(sum, a, b, sum);
    }
    wmma::store_matrix_sync(out + blockIdx.x * TILE, sum, SIDE, wmma::mem_row_major);
}

// says: very many unrolled accesses
OK(tiles) {
    float *out = unwritten<float>(BLOCKS * TILE);
    multiply<<<BLOCKS, THREADS>>>(out, TILE);
    CHECK(downloaded(out, BLOCKS * TILE) == std::vector<float>(BLOCKS * TILE, STEPS * SIDE));
}

BUG(tile_too_far) {
    multiply<<<BLOCKS, THREADS>>>(unwritten<float>(BLOCKS * TILE), fixed ? TILE : TILE + SIDE);
}
