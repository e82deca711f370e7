// A pipeline of three stages into wgmma, with and without a barrier between its rounds.
// nvcc: -gencode arch=compute_90a,code=compute_90a
#include "scenario.h"

enum { STAGES = 3, ROUNDS = 9, HALVES = 128 };
constexpr unsigned short ONE = 0x3c00, TWO = 0x4000;

__device__ void publish(unsigned short *stage, int round) {
    stage[threadIdx.x] = round < STAGES ? ONE : TWO; // expect: race
    asm volatile("fence.proxy.async;" ::: "memory");
}

// Adds a matrix of ones times the stage.
__device__ void multiply(float (&sums)[4], const unsigned short *stage) {
    unsigned long long place = __cvta_generic_to_shared(stage) >> 4 | 8ull << 16 | 16ull << 32;
    asm volatile("wgmma.fence.sync.aligned;"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16"
                 " {%0,%1,%2,%3}, {%4,%4,%4,%4}, %5, 1, 1, 1, 0;"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(ONE * 0x10001u), "l"(place)
                 : "memory");
}

__global__ void pipeline(float *out, bool fixed) {
    __shared__ alignas(128) unsigned short stages[STAGES][HALVES];
    float sums[4] = {};
    publish(stages[0], 0);
    publish(stages[1], 1);
    __syncthreads();
    for (int round = 0; round < ROUNDS; round++) {
        publish(stages[(round + 2) % STAGES], round + 2);
        multiply(sums, stages[round % STAGES]);
        if (fixed) __syncthreads();
    }
    out[threadIdx.x] = sums[0];
}

// The race is reported, and the sums are still those of warps that keep in step.
BUG(no_barrier_between_rounds) {
    float *out = unwritten<float>(HALVES), sums[HALVES];
    pipeline<<<1, HALVES>>>(out, fixed);
    cudaMemcpy(sums, out, sizeof sums, cudaMemcpyDeviceToHost);
    for (float sum : sums) CHECK(sum == 16 * (STAGES + 2 * (ROUNDS - STAGES)));
}
