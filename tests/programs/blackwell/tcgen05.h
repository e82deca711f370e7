// Wrappers of the instructions that the programs of this folder share. GROUP is the .cta_group.
#pragma once
#include "scenario.h"

#include <cstdint>

#define PTX(text) asm volatile(text ::: "memory")

__device__ inline unsigned shared_address(const void *pointer) {
    return __cvta_generic_to_shared(pointer);
}

__device__ inline void cluster_sync() { PTX("barrier.cluster.arrive; barrier.cluster.wait;"); }

struct Barrier {
    uint64_t word;

    __device__ void init(int count) {
        asm volatile("mbarrier.init.shared.b64 [%0], %1; fence.mbarrier_init.release.cluster;"
                     :
                     : "r"(shared_address(this)), "r"(count)
                     : "memory");
    }
    __device__ void arrive() {
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
    }
    __device__ void arrive_expecting(int bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                     :
                     : "r"(shared_address(this)), "r"(bytes)
                     : "memory");
    }
    __device__ void wait(int phase) {
        for (int done = 0; !done;)
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2;"
                         " selp.b32 %0, 1, 0, p; }"
                         : "=r"(done)
                         : "r"(shared_address(this)), "r"(phase % 2)
                         : "memory");
    }
    // It arrives in each block of the group.
    template <int GROUP = 1> __device__ void commit() {
        asm volatile("tcgen05.commit.cta_group::%2.mbarrier::arrive::one.shared::cluster"
                     ".multicast::cluster.b64 [%0], %1;"
                     :
                     : "r"(shared_address(this)), "h"((short)(2 * GROUP - 1)), "n"(GROUP)
                     : "memory");
    }
};

template <int GROUP = 1> __device__ void allocate(unsigned *slot, unsigned columns) {
    asm volatile("tcgen05.alloc.cta_group::%2.sync.aligned.shared::cta.b32 [%0], %1;"
                 :
                 : "r"(shared_address(slot)), "r"(columns), "n"(GROUP)
                 : "memory");
}

template <int GROUP = 1> __device__ void release(unsigned address, unsigned columns) {
    asm volatile("tcgen05.dealloc.cta_group::%2.sync.aligned.b32 %0, %1;"
                 :
                 : "r"(address), "r"(columns), "n"(GROUP)
                 : "memory");
}

__device__ inline unsigned own_lanes() { return threadIdx.x / 32 % 4 * 32 << 16; }

__device__ inline unsigned load(unsigned address) {
    unsigned word;
    asm volatile("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1];"
                 : "=r"(word)
                 : "r"(address)
                 : "memory");
    return word;
}

__device__ inline void store(unsigned address, unsigned word) {
    asm volatile("tcgen05.st.sync.aligned.32x32b.x1.b32 [%0], {%1};" ::"r"(address), "r"(word)
                 : "memory");
}

__device__ inline void wait_for_loads() { PTX("tcgen05.wait::ld.sync.aligned;"); }
__device__ inline void wait_for_stores() { PTX("tcgen05.wait::st.sync.aligned;"); }
__device__ inline void fence_after() { PTX("tcgen05.fence::after_thread_sync;"); }

template <int GROUP = 1> __device__ void tensor_sync() {
    PTX("tcgen05.fence::before_thread_sync;");
    GROUP == 1 ? __syncthreads() : cluster_sync();
    fence_after();
}

// All but its start address, in bytes. `swizzle` is the mode.
constexpr __host__ __device__ uint64_t descriptor(uint64_t leading, uint64_t stride,
                                                  uint64_t swizzle = 0) {
    return leading / 16 << 16 | stride / 16 << 32 | 1ULL << 46 | swizzle << 61;
}

// Of halves, summed in floats.
constexpr __host__ __device__ unsigned instruction(unsigned m, unsigned n) {
    return 1 << 4 | n / 8 << 17 | m / 16 << 24;
}

template <int GROUP = 1>
__device__ void multiply(unsigned d, uint64_t a, uint64_t b, unsigned form, bool adds) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %4, 0;"
                 " tcgen05.mma.cta_group::%5.kind::f16 [%0], %1, %2, %3, p; }"
                 :
                 : "r"(d), "l"(a), "l"(b), "r"(form), "r"((int)adds), "n"(GROUP)
                 : "memory");
}

inline unsigned next_random() {
    static uint64_t state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return state >> 32;
}

template <class T> unsigned digest(const std::vector<T> &values) {
    unsigned hash = 2166136261;
    for (size_t i = 0; i < values.size() * sizeof(T); i++)
        hash = (hash ^ ((const unsigned char *)values.data())[i]) * 16777619;
    return hash;
}
