// Hand-offs built from flags, fences and barriers: silent when whole, reported with a part deleted.
// nvcc: -arch=sm_90
// also: -G
#include "scenario.h"

#include <cooperative_groups.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda_pipeline.h>

namespace cg = cooperative_groups;

enum Fence { NONE, BLOCK, DEVICE };

__device__ void fence(Fence kind) {
    if (kind == BLOCK) __threadfence_block();
    if (kind == DEVICE) __threadfence();
}

__global__ void pass(int *data, int *flag, Fence release, Fence acquire) {
    if (blockIdx.x == 1) {
        data[0] = 42; // expect no_release, near_fence: race error
        fence(release);
        atomicExch(flag, 1);
    } else {
        while (!atomicAdd(flag, 0)) {
        }
        fence(acquire);
        data[1] = data[0]; // expect no_acquire: race warning
    }
}

// says: __threadfence()
// each: --threads=1
// each: --threads=2
BUG(no_release) { pass<<<2, 1>>>(filled(2), filled(1), fixed ? DEVICE : NONE, DEVICE); }
BUG(near_fence) { pass<<<2, 1>>>(filled(2), filled(1), fixed ? DEVICE : BLOCK, DEVICE); }
BUG(no_acquire) { pass<<<2, 1>>>(filled(2), filled(1), DEVICE, fixed ? DEVICE : NONE); }

__global__ void pass_ordered(int *data, int *word, bool releases) {
    cuda::atomic_ref<int, cuda::thread_scope_device> flag(*word);
    if (blockIdx.x == 0) {
        data[0] = 42; // expect relaxed_store: race
        if (releases)
            flag.store(1, cuda::memory_order_release);
        else
            flag.store(1, cuda::memory_order_relaxed);
    } else {
        while (!flag.load(cuda::memory_order_acquire)) {
        }
        data[1] = data[0];
    }
}

BUG(relaxed_store) { pass_ordered<<<2, 1>>>(filled(2), filled(1), fixed); }

__global__ void locked(int *lock, int *total, Fence release) {
    while (atomicCAS(lock, 0, 1)) {
    }
    __threadfence();
    *total += 1; // expect lock_without_fence: race
    fence(release);
    atomicExch(lock, 0);
}

// each: --threads=1
// each: --threads=8
// each: --seed=5
BUG(lock_without_fence) {
    int *total = filled(1);
    locked<<<4, 64>>>(filled(1), total, fixed ? DEVICE : NONE);
    CHECK(!fixed || first(total) == 256);
}

// A chained scan: each block waits for the sum of those before it.
__global__ void look_back(int *sums, volatile int *ready, int *out, Fence release, bool barrier) {
    __shared__ int before;
    if (threadIdx.x == 0) {
        int sum = 0;
        if (blockIdx.x) {
            while (!ready[blockIdx.x - 1]) {
            }
            __threadfence();
            sum = sums[blockIdx.x - 1]; // expect scan_without_fence: race
        }
        sums[blockIdx.x] = sum + blockDim.x;
        fence(release);
        ready[blockIdx.x] = 1;
        before = sum; // expect scan_without_barrier: race
    }
    if (barrier) __syncthreads();
    out[blockIdx.x * blockDim.x + threadIdx.x] = before + threadIdx.x;
}

static void scan(Fence release, bool barrier) {
    int *out = unwritten(64 * 64);
    look_back<<<64, 64>>>(filled(64), filled(64), out, release, barrier);
    CHECK(!release || !barrier || first(out + 4095) == 4095);
}

BUG(scan_without_fence) { scan(fixed ? DEVICE : NONE, true); }
BUG(scan_without_barrier) { scan(DEVICE, fixed); }

// Selection in place: a block may overwrite input only once the blocks before it have read theirs.
__global__ void select_even(int *data, volatile int *loaded, bool barrier) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int value = data[i]; // expect select_without_barrier: race
    if (barrier) __syncthreads();
    if (threadIdx.x == 0) {
        while (blockIdx.x && !loaded[blockIdx.x - 1]) {
        }
        __threadfence();
        loaded[blockIdx.x] = 1;
    }
    __syncthreads();
    if (value % 2 == 0) data[i / 2] = value;
}

BUG(select_without_barrier) { select_even<<<8, 64>>>(counting(512), filled(8), fixed); }

__global__ void own_grid_barrier(int *data, int *arrived, Fence release, bool barrier) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] = i; // expect grid_without_fence, grid_without_barrier: race
    if (barrier) __syncthreads();
    if (threadIdx.x == 0) {
        fence(release);
        atomicAdd(arrived, 1);
        while (atomicAdd(arrived, 0) < gridDim.x) {
        }
        __threadfence();
    }
    __syncthreads();
    data[256 + i] = data[255 - i];
}

BUG(grid_without_fence) {
    own_grid_barrier<<<4, 64>>>(filled(512), filled(1), fixed ? DEVICE : NONE, true);
}
BUG(grid_without_barrier) { own_grid_barrier<<<4, 64>>>(filled(512), filled(1), DEVICE, fixed); }

__global__ void rounds(int *data, bool second) {
    cg::grid_group grid = cg::this_grid();
    int i = grid.thread_rank();
    for (int round = 0; round < 3; round++) {
        data[i] = round + i; // expect grid_sync_once_a_round: race
        grid.sync();
        data[256 + i] += data[255 - i];
        if (second) grid.sync();
    }
}

// each: --threads=1
// each: --threads=4
BUG(grid_sync_once_a_round) {
    int *data = filled(512);
    void *arguments[] = {&data, &fixed};
    cudaLaunchCooperativeKernel((void *)rounds, 4, 64, arguments);
}

__global__ void wide_tiles(int *out, int partner) {
    __shared__ int tile[256];
    auto pair = cg::tiled_partition<64>(cg::this_thread_block());
    tile[threadIdx.x] = threadIdx.x; // expect outside_wide_tile: race
    pair.sync();
    out[threadIdx.x] = tile[threadIdx.x ^ partner];
}

BUG(outside_wide_tile) {
    cudaMemset(filled(1), 0, 4);
    wide_tiles<<<1, 256>>>(unwritten(256), fixed ? 32 : 64);
}

__global__ void produce(int *out, bool early) {
    __shared__ int tile[32];
    if (threadIdx.x < 32) {
        if (early) asm volatile("bar.arrive 1, 64;" ::: "memory");
        tile[threadIdx.x] = 1; // expect arrives_before_writing: race
        if (!early) asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        out[threadIdx.x] = tile[threadIdx.x - 32];
    }
}

BUG(arrives_before_writing) { produce<<<1, 64>>>(unwritten(64), !fixed); }

__global__ void split_barrier(int *out, bool early) {
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ int tile[64];
    if (threadIdx.x == 0) init(&barrier, 64);
    tile[threadIdx.x] = 0;
    __syncthreads();
    tile[threadIdx.x] = threadIdx.x; // expect reads_before_waiting: race
    auto token = barrier.arrive();
    if (early) out[threadIdx.x] = tile[63 - threadIdx.x];
    barrier.wait(std::move(token));
    if (!early) out[threadIdx.x] = tile[63 - threadIdx.x];
}

BUG(reads_before_waiting) { split_barrier<<<1, 64>>>(unwritten(64), !fixed); }

__global__ void stages(const int *in, int *out, bool all, bool barrier) {
    __shared__ int tile[2][64];
    for (int stage = 0; stage < 2; stage++) {
        // clang-format off
        __pipeline_memcpy_async(&tile[stage][threadIdx.x], in + threadIdx.x, 4); // expect copy_still_pending, copy_of_another_thread: race
        // clang-format on
        __pipeline_commit();
    }
    all ? __pipeline_wait_prior(0) : __pipeline_wait_prior(1);
    if (barrier) __syncthreads();
    out[threadIdx.x] = tile[0][63 - threadIdx.x] + tile[1][threadIdx.x];
}

BUG(copy_still_pending) { stages<<<1, 64>>>(counting(64), unwritten(64), fixed, true); }
BUG(copy_of_another_thread) { stages<<<1, 64>>>(counting(64), unwritten(64), true, fixed); }

__global__ void bulk(const int *in, int *out, bool wait) {
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ alignas(16) int tile[64];
    if (threadIdx.x == 0) init(&barrier, 64);
    __syncthreads();
    if (threadIdx.x == 0) cuda::memcpy_async(tile, in, cuda::aligned_size_t<16>(256), barrier);
    wait ? barrier.arrive_and_wait() : __syncthreads();
    out[threadIdx.x] = tile[63 - threadIdx.x]; // expect bulk_copy_not_awaited: race
    if (!wait) barrier.arrive_and_wait();
}

BUG(bulk_copy_not_awaited) {
    int *out = unwritten(64);
    bulk<<<1, 64>>>(counting(64), out, fixed);
    CHECK(!fixed || first(out) == 63);
}

__global__ void __cluster_dims__(2, 1, 1) trade(int *out, bool sync) {
    __shared__ int mine;
    cg::cluster_group cluster = cg::this_cluster();
    mine = 0;
    cluster.sync();
    mine = blockIdx.x + 1; // expect cluster_without_sync: race
    sync ? cluster.sync() : __syncthreads();
    out[blockIdx.x] = *cluster.map_shared_rank(&mine, cluster.block_rank() ^ 1);
    cluster.sync();
}

BUG(cluster_without_sync) {
    int *out = unwritten(4);
    trade<<<4, 1>>>(out, fixed);
    CHECK(!fixed || downloaded(out, 4) == std::vector<int>({2, 1, 4, 3}));
}
