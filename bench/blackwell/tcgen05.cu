// The work of awkward/wgmma.cu on Blackwell: one thread issues the products, and four warps then
// fetch the sums from tensor memory.
// nvcc: -gencode arch=compute_100a,code=compute_100a
#include "ring.h"

constexpr int READERS = 128, PRODUCER = READERS, ISSUER = READERS + 32;

__device__ unsigned long long descriptor(const half *tile) {
    unsigned long long start = (shared_address(tile) & 0x3ffff) >> 4, stride = SWIZZLE_BYTES >> 4;
    return start | stride << 32 | 1ull << 46 | 2ull << 61;
}

__device__ void multiply(unsigned sums, const Stage &stage, bool adds) {
    const unsigned form = 1 << 4 | TILE / 8 << 17 | 2 * TILE / 16 << 24;
    for (int k = 0; k < DEPTH; k += 16)
        asm volatile("{ .reg .pred p; setp.ne.b32 p, %4, 0;"
                     " tcgen05.mma.cta_group::1.kind::f16 [%0], %1, %2, %3, p; }"
                     :
                     : "r"(sums), "l"(descriptor(stage.left[0] + k)),
                       "l"(descriptor(stage.right[0] + k)), "r"(form), "r"(adds + k)
                     : "memory");
}

__device__ void commit(Barrier &barrier) {
    asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [%0];" ::"l"(&barrier)
                 : "memory");
}

__global__ void gemm(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                     float *c) {
    extern __shared__ char space[];
    __shared__ Barrier full[STAGES], empty[STAGES], done;
    __shared__ unsigned sums;
    Stage *stages = (Stage *)(space + -shared_address(space) % SWIZZLE_BYTES);
    if (threadIdx.x < 32)
        asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.b32 [%0], %1;" ::"l"(&sums), "n"(TILE)
                     : "memory");
    if (threadIdx.x == PRODUCER) {
        for (int s = 0; s < STAGES; s++) full[s].init(1), empty[s].init(1);
        done.init(1);
        asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async;" ::: "memory");
    }
    __syncthreads();
    if (threadIdx.x == PRODUCER) {
        produce(a, b, stages, full, empty);
    } else if (threadIdx.x == ISSUER) {
        for (int t = 0; t < K / DEPTH; t++) {
            full[t % STAGES].wait(t / STAGES);
            multiply(sums, stages[t % STAGES], t);
            commit(empty[t % STAGES]);
        }
        commit(done);
    } else if (threadIdx.x < READERS) {
        done.wait(0);
        asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory");
        c += (size_t)(blockIdx.y * 2 * TILE + threadIdx.x) * N + blockIdx.x * TILE;
        for (int j = 0; j < TILE; j += 4) {
            float4 v;
            asm volatile("tcgen05.ld.sync.aligned.32x32b.x4.b32 {%0, %1, %2, %3}, [%4];"
                         "tcgen05.wait::ld.sync.aligned;"
                         : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
                         : "r"(sums + (threadIdx.x / 32 * 32 << 16) + j));
            *(float4 *)&c[j] = v;
        }
    }
    asm volatile("tcgen05.fence::before_thread_sync;" ::: "memory");
    __syncthreads();
    if (threadIdx.x < 32)
        asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, %1;" ::"r"(sums),
                     "n"(TILE));
}

int main(int argc, char **argv) {
    return time_product("tcgen05", gemm, ISSUER + 32, scale_of(argc, argv));
}
