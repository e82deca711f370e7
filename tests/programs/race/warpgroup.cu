// The four warps of a warpgroup start and end a wgmma together; other warps need a barrier.
// nvcc: -gencode arch=compute_90a,code=compute_90a
#include "scenario.h"

enum { WARPGROUP = 128, ROUNDS = 4, DEPTH = 16 };
constexpr unsigned short ONE = 0x3c00, TWO = 0x4000;

// Adds a matrix of ones times the tile.
__device__ void multiply(float (&sums)[4], const unsigned short *tile) {
    unsigned long long place = __cvta_generic_to_shared(tile) >> 4 | 8ull << 16 | 16ull << 32;
    asm volatile("wgmma.fence.sync.aligned;"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16"
                 " {%0,%1,%2,%3}, {%4,%4,%4,%4}, %5, 1, 1, 1, 0;"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(ONE * 0x10001u), "l"(place)
                 : "memory");
}

// One warp fills the tile, long after the others have come to their product.
__global__ void late_tile(float *out, int filler, bool barriers) {
    __shared__ alignas(128) unsigned short tile[DEPTH * 8];
    float sums[4] = {};
    if (threadIdx.x < WARPGROUP) tile[threadIdx.x] = 0;
    __syncthreads();
    for (int round = 0; round < ROUNDS; round++) {
        if (threadIdx.x / 32 == filler) {
            __nanosleep(200000);
            for (int i = threadIdx.x % 32; i < DEPTH * 8; i += 32)
                tile[i] = round % 2 ? TWO : ONE; // expect: race
            asm volatile("fence.proxy.async;" ::: "memory");
        }
        if (barriers) __syncthreads();
        if (threadIdx.x < WARPGROUP) multiply(sums, tile);
        if (barriers) __syncthreads();
    }
    if (threadIdx.x < WARPGROUP) out[threadIdx.x] = sums[0];
}

static void run(int filler, bool barriers, bool has_result) {
    float *out = unwritten<float>(WARPGROUP), sums[WARPGROUP];
    int threads = filler < 4 ? WARPGROUP : WARPGROUP + 32;
    late_tile<<<1, threads>>>(out, filler, barriers);
    CHECK(cudaMemcpy(sums, out, sizeof sums, cudaMemcpyDeviceToHost) == cudaSuccess);
    for (float sum : sums) CHECK(!has_result || sum == DEPTH * 3 * ROUNDS / 2);
}

OK(filled_by_first_warp) { run(0, false, true); }
OK(filled_by_last_warp) { run(3, false, true); }
BUG(filled_from_outside) { run(4, fixed, fixed); }
