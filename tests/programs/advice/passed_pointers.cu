// An access inside a library's function is named after the pointer that the call was given.
// nvcc: -arch=sm_90
// also: -G
#include "scenario.h"

#include <cuda_pipeline.h>
#include <mma.h>

using namespace nvcuda;

constexpr int SIDE = 16, TILE = SIDE * SIDE;
using Left = wmma::fragment<wmma::matrix_a, SIDE, SIDE, SIDE, half, wmma::row_major>;
using Right = wmma::fragment<wmma::matrix_b, SIDE, SIDE, SIDE, half, wmma::row_major>;
using Sums = wmma::fragment<wmma::accumulator, SIDE, SIDE, SIDE, float>;

__global__ void product(const half *left, const half *right, float *result, int tile) {
    Left a;
    Right b;
    Sums sums;
    wmma::fill_fragment(sums, 0);
    // expect bare: out-of-bounds "reads left[240]"
    wmma::load_matrix_sync(a, left, SIDE);
    // expect sum: out-of-bounds "reads right[256]"
    wmma::load_matrix_sync(b, right + tile * TILE, SIDE);
    wmma::mma_sync(sums, a, b, sums);
    // expect address_of: out-of-bounds "writes result[256]"
    wmma::store_matrix_sync(&result[tile * TILE], sums, SIDE, wmma::mem_row_major);
}

static void multiply(int left, int right, int result) {
    product<<<1, 32>>>(filled<half>(left), filled<half>(right), unwritten<float>(result), 1);
}

// says: wmma moves a whole tile
BUG(bare) { multiply(fixed ? TILE : TILE - SIDE, 2 * TILE, 2 * TILE); }
BUG(sum) { multiply(TILE, fixed ? 2 * TILE : TILE, 2 * TILE); }
BUG(address_of) { multiply(TILE, 2 * TILE, fixed ? 2 * TILE : TILE); }

__global__ void clear_tile(float *matrix, const int *tiles) {
    Sums zeros;
    wmma::fill_fragment(zeros, 0);
    float *corner = matrix + TILE;
    // expect local_pointer: out-of-bounds "writes corner[256]"
    wmma::store_matrix_sync(corner + tiles[0] * TILE, zeros, SIDE, wmma::mem_row_major);
}

BUG(local_pointer) { clear_tile<<<1, 32>>>(unwritten<float>((2 + fixed) * TILE), filled(1, 1)); }

__global__ void cached(int *out, const int *in, int shift) {
    // expect other_function: out-of-bounds "reads in[32]"
    out[threadIdx.x] = __ldg(in + threadIdx.x + shift);
}

BUG(other_function) { cached<<<1, 32>>>(unwritten(32), filled(32), !fixed); }

__global__ void streamed(float *out, const float *in) {
    int i = threadIdx.x;
    // expect cast_read: out-of-bounds "reads in[62]" // expect cast_write: out-of-bounds "writes out[62]"
    __stcs(reinterpret_cast<float2 *>(out + 2 * i), __ldcs((const float2 *)in + (i & 31)));
}

// says: i = 31
BUG(cast_read) { streamed<<<1, 32>>>(unwritten<float>(64), filled<float>(fixed ? 64 : 62)); }
BUG(cast_write) { streamed<<<1, 32>>>(unwritten<float>(fixed ? 64 : 62), filled<float>(64)); }

__global__ void staged(int *out, const int *in) {
    __shared__ int stage[32];
    // expect copied: out-of-bounds "in[31]"
    __pipeline_memcpy_async(stage + threadIdx.x, in + threadIdx.x, sizeof(int));
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[threadIdx.x] = stage[threadIdx.x];
}

BUG(copied) { staged<<<1, 32>>>(unwritten(32), filled(31 + fixed)); }

__global__ void reversed_sum(int *out, const int *in, int at) {
    *out = __ldg(at + in); // expect index_first: out-of-bounds "reads buffer[8]"
}

// No name is better than that of the index.
BUG(index_first) { reversed_sum<<<1, 1>>>(unwritten(1), filled(8), 8 - fixed); }
