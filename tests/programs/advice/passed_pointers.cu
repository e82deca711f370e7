// An access inside a library's function is named after the pointer that the call was given.
// nvcc: -arch=sm_90
// also: -G
#include "scenario.h"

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
