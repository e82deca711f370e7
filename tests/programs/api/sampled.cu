// Launches that --blocks runs in part.
// also: -G
#include "scenario.h"

#include <cassert>

enum { SIDE = 1000, TILE = 16, TILES = (SIDE + TILE - 1) / TILE, COUNT = 1 << 18 };

__global__ void shade(float *image, int last_row) {
    int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    if (x < SIDE && y <= last_row) image[y * SIDE + x] = x; // expect edge: out-of-bounds
}

static float *shaded(int last_row) {
    float *image = unwritten<float>(SIDE * SIDE);
    // expect edge, whole_rows: incomplete "ran 8 of the 3,969 blocks"
    shade<<<dim3(TILES, TILES), dim3(TILE, TILE)>>>(image, last_row);
    return image;
}

// options: --blocks=8
// says: (2,048 threads)
OK(edge) { shaded(SIDE); }

// options: --blocks=8
OK(whole_rows) { downloaded(shaded(SIDE - 1), SIDE * SIDE); }

// options: --blocks=3969
OK(all_blocks) { CHECK(downloaded(shaded(SIDE - 1), SIDE * SIDE)[SIDE * 500 + 400] == 400); }

__global__ void number(int *order) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    order[i] = i + 1;
}

// With zeros in place of the missing numbers, each of these would be a fault.
__global__ void follow(const int *order, int *out, float *ratios, int *quotients, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, from = order[(i + COUNT / 4) % COUNT];
    ratios[i] = 0.0f / from;
    quotients[i + count - COUNT] = 7 / from; // expect own_fault: out-of-bounds
    out[from - 1] = i;
    assert(from);
}

static void number_and_follow(int *order, int count) {
    int *copy = unwritten(COUNT), *out = unwritten(COUNT), *quotients = unwritten(COUNT);
    float *ratios = unwritten<float>(COUNT);
    number<<<COUNT / 256, 256>>>(order); // expect dependent, managed, own_fault: incomplete
    cudaMemcpy(copy, order, COUNT * sizeof(int), cudaMemcpyDeviceToDevice);
    // expect dependent, managed, own_fault: incomplete
    follow<<<COUNT / 256, 256>>>(copy, out, ratios, quotients, count);
    downloaded(out, COUNT), downloaded(ratios, COUNT), downloaded(quotients, COUNT);
}

// options: --blocks=6
// each: --threads=2
// each: --plain-paths
// each: --checks=memory,race,api
// each: --seed=2
OK(dependent) { number_and_follow(filled(COUNT), COUNT); }

// options: --blocks=6
OK(managed) {
    int *order;
    cudaMallocManaged(&order, COUNT * sizeof(int));
    number_and_follow(order, COUNT);
}

// options: --blocks=6
OK(own_fault) { number_and_follow(unwritten(COUNT), COUNT - 1); }

__global__ void look_up(const int *order, int *out) {
    out[order[threadIdx.x]] = threadIdx.x; // expect filled_again: race
}

// options: --blocks=6
OK(filled_again) {
    int *order = unwritten(COUNT);
    number<<<COUNT / 256, 256>>>(order); // expect filled_again: incomplete
    cudaMemset(order, 0, COUNT * sizeof(int));
    look_up<<<1, 32>>>(order, unwritten(1));
}

__global__ void relay(volatile int *turn) {
    while (*turn != blockIdx.x) {
    }
    *turn = blockIdx.x + 1;
}

// options: --blocks=6
OK(waits_for_left_out) {
    relay<<<100, 1>>>(filled(1)); // expect waits_for_left_out: incomplete
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
}
