// Kernels whose order the GPU does not follow. It checks every block for what it can, and the CPU
// judges a few. A fault in block MIDDLE, which is in no sample, is therefore the GPU's to find.
// nvcc: -gencode arch=compute_90a,code=compute_90a
#include "scenario.h"

#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda_fp16.h>
#include <mma.h>

namespace cg = cooperative_groups;

constexpr int BLOCKS = 12, MIDDLE = 4, N = 64;

__device__ unsigned near(const void *pointer) { return __cvta_generic_to_shared(pointer); }

// The last thread's copy is cut short by `count`.
__global__ void staged(const int *in, int count, int *out, int shift, bool waits) {
    __shared__ alignas(16) int tile[4 * N];
    int i = 4 * (blockIdx.x * N + threadIdx.x), bytes = 4 * min(count - i, 4);
    in += i + (blockIdx.x == MIDDLE ? shift : 0);
    asm volatile(
        "cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(near(tile + 4 * threadIdx.x)),
        // expect copy_overrun: out-of-bounds // expect copy_not_awaited: race
        // expect copy_of_unwritten: uninitialized
        "l"(in), "r"(bytes));
    if (waits) asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    int value = ((volatile int *)tile)[4 * (N - 1 - threadIdx.x)];
    if (value >= 0) out[blockIdx.x * N + threadIdx.x] = value;
}

void stage(const int *in, int shift, bool waits) {
    int *out = filled(BLOCKS * N, 0);
    staged<<<BLOCKS, N>>>(in, 4 * BLOCKS * N - 1, out, shift, waits);
    CHECK(shift || !waits || first(out + N) == 4 * (2 * N - 1));
}

// says: staged uses cp.async, so shared memory and the order within a block are checked in a few
BUG(copy_not_awaited) { stage(counting(4 * BLOCKS * N - 1), 0, fixed); }
BUG(copy_overrun) { stage(counting(4 * BLOCKS * N - 1), fixed ? 0 : 4 * BLOCKS * N, true); }

BUG(copy_of_unwritten) {
    int *in = unwritten(8 * BLOCKS * N);
    cudaMemcpy(in, counting(4 * BLOCKS * N), 16 * BLOCKS * N, cudaMemcpyDefault);
    stage(in, fixed ? 0 : 4 * BLOCKS * N, true);
}

struct Barrier {
    unsigned long long word;

    __device__ void init() {
        if (threadIdx.x == 0)
            asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(near(this))
                         : "memory");
        __syncthreads();
    }
    __device__ void expect(int bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(near(this)),
                     "r"(bytes)
                     : "memory");
    }
    __device__ void wait() {
        // expect bytes_never_come: deadlock
        for (int done = 0; !done;)
            asm volatile(
                "{ .reg .pred p; mbarrier.try_wait.parity.b64 p, [%1], 0; selp.b32 %0, 1, 0, p; }"
                : "=r"(done)
                : "l"(this)
                : "memory");
    }
};

__device__ void finish_stores() {
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

__global__ void bulk(const int *in, int *out, int shift, int lacking) {
    __shared__ alignas(16) int tile[N];
    __shared__ Barrier barrier;
    bool odd = blockIdx.x == MIDDLE;
    barrier.init();
    if (threadIdx.x == 0) {
        barrier.expect(sizeof tile + odd * lacking);
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], "
                     "[%1], 256, [%2];" ::"r"(near(tile)),
                     "l"(in + blockIdx.x * N), "r"(near(&barrier))
                     : "memory");
    }
    barrier.wait();
    tile[threadIdx.x]++;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    if (threadIdx.x) return;
    out += blockIdx.x * N + odd * shift;
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;" ::"l"(out),
                 // expect bulk_overrun: out-of-bounds
                 "r"(near(tile))
                 : "memory");
    finish_stores();
}

__global__ void add_up(const int *in, int count, int *total) {
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        if (in[i] >= 0) atomicAdd(total, in[i]); // expect tensor_left_short: uninitialized
}

int total_of(const int *in, int count) {
    int *total = filled(1, 0);
    add_up<<<1, N>>>(in, count, total);
    return first(total);
}

BUG(bulk_overrun) {
    int *out = fixed ? unwritten(BLOCKS * N) : filled(BLOCKS * N, 0);
    bulk<<<BLOCKS, N>>>(filled(BLOCKS * N, 2), out, fixed ? 0 : (BLOCKS - MIDDLE - 1) * N + 4, 0);
    CHECK(!fixed || total_of(out, BLOCKS * N) == 3 * BLOCKS * N);
}

BUG(bytes_never_come) {
    bulk<<<BLOCKS, N>>>(filled(BLOCKS * N, 2), unwritten(BLOCKS * N), 0, fixed ? 0 : 16);
    cudaDeviceSynchronize();
}

// Tiles of 8 by 8, of which those at the right and at the bottom stick out.
constexpr int PITCH = 32, COLUMNS = 28, ROWS = 21;

CUtensorMap map_of(int *matrix, cuuint64_t rows) {
    decltype(&cuTensorMapEncodeTiled) encode = nullptr;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void **)&encode, 12000,
                                     cudaEnableDefault);
    cuuint64_t sizes[] = {COLUMNS, rows}, pitch = PITCH * sizeof(int);
    cuuint32_t box[] = {8, 8}, steps[] = {1, 1};
    CUtensorMap map;
    encode(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, matrix, sizes, &pitch, box, steps,
           CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
           CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return map;
}

__global__ void tiles(const __grid_constant__ CUtensorMap in,
                      const __grid_constant__ CUtensorMap out) {
    __shared__ alignas(128) int tile[N];
    __shared__ Barrier barrier;
    int x = 8 * blockIdx.x, y = 8 * blockIdx.y;
    barrier.init();
    if (threadIdx.x == 0) {
        barrier.expect(sizeof tile);
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
                     "[%0], [%1, {%2, %3}], [%4];" ::"r"(near(tile)),
                     // expect tensor_overrun: out-of-bounds
                     // expect tensor_read_beside_a_fill: stream-race
                     "l"(&in), "r"(x), "r"(y), "r"(near(&barrier))
                     : "memory");
    }
    barrier.wait();
    tile[threadIdx.x]++;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    if (threadIdx.x) return;
    asm volatile(
        "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(&out),
        "r"(x), "r"(y), "r"(near(tile))
        : "memory");
    finish_stores();
}

BUG(tensor_overrun) {
    int *out = filled(ROWS * PITCH, 0);
    tiles<<<dim3(4, 3), N>>>(map_of(filled((ROWS - !fixed) * PITCH, 2), ROWS), map_of(out, ROWS));
    CHECK(!fixed || total_of(out, ROWS * PITCH) == 3 * ROWS * COLUMNS);
}

// The earlier launch has read the same tiles, which must not stand for this one's reads.
BUG(tensor_read_beside_a_fill) {
    int *in = filled(ROWS * PITCH, 2), *out = filled(ROWS * PITCH, 0);
    cudaStream_t own, other;
    cudaStreamCreate(&own);
    cudaStreamCreate(&other);
    for (int i = 0; i < 2; i++) {
        cudaDeviceSynchronize();
        tiles<<<dim3(4, 3), N, 0, own>>>(map_of(in, ROWS), map_of(out, ROWS));
    }
    cudaMemsetAsync(in + 11 * PITCH + (fixed ? COLUMNS : 10), 0, sizeof(int), other);
    cudaDeviceSynchronize();
}

// A tensor store defines just the elements that it writes.
BUG(tensor_left_short) {
    int *out = unwritten(ROWS * PITCH);
    tiles<<<dim3(4, 3), N>>>(map_of(filled(ROWS * PITCH, 2), ROWS), map_of(out, ROWS));
    int total = total_of(out + (ROWS - 1) * PITCH, COLUMNS + !fixed);
    CHECK(!fixed || total == 3 * COLUMNS);
}

// Multiplies a 64 by 16 matrix of twos by a 16 by 8 one of threes.
__global__ void group_product(float *out) {
    __shared__ alignas(128) half left[64 * 16], right[16 * 8];
    for (int i = threadIdx.x; i < 64 * 16; i += 128) left[i] = 2;
    right[threadIdx.x] = 3;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    auto describe = [](const half *tile) {
        return (near(tile) & 0x3ffff) >> 4 | 8ull << 16 | 16ull << 32;
    };
    float sums[4] = {};
    asm volatile(
        "wgmma.fence.sync.aligned;"
        "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
        "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "l"(describe(left)), "l"(describe(right))
        : "memory");
    out[blockIdx.x * 128 + threadIdx.x] = sums[0] + sums[3];
}

OK(wgmma) {
    float *out = unwritten<float>(BLOCKS * 128);
    group_product<<<BLOCKS, 128>>>(out);
    CHECK(downloaded(out, BLOCKS * 128) == std::vector<float>(BLOCKS * 128, 2 * 2 * 3 * 16));
}

// The GPU follows wmma in full.
__global__ void fragments(const half *right, float *out, int stride, bool orders) {
    using namespace nvcuda::wmma;
    __shared__ alignas(32) half left[16 * 16];
    for (int i = threadIdx.x; i < 16 * 16; i += N) left[i] = 2; // expect wmma_race: race
    if (orders || blockIdx.x != MIDDLE) __syncthreads();
    if (threadIdx.x >= 32) return;
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> sums;
    fill_fragment(sums, 0);
    load_matrix_sync(a, left, 16);
    // expect wmma_overrun: out-of-bounds
    load_matrix_sync(b, right, blockIdx.x == MIDDLE ? stride : 16);
    mma_sync(sums, a, b, sums);
    store_matrix_sync(out + blockIdx.x * 16, sums, 16 * BLOCKS, mem_row_major);
}

void multiply_fragments(int stride, bool orders) {
    float *out = unwritten<float>(BLOCKS * 256);
    fragments<<<BLOCKS, N>>>(uploaded(std::vector<half>(256, 3)), out, stride, orders);
    CHECK(stride != 16 || !orders ||
          downloaded(out, BLOCKS * 256) == std::vector<float>(BLOCKS * 256, 2 * 3 * 16));
}

BUG(wmma_race) { multiply_fragments(16, fixed); }
BUG(wmma_overrun) { multiply_fragments(fixed ? 16 : 24, true); }

// The first warp hands the second a value in each turn.
__global__ void hand_over(int *out, int awaited) {
    __shared__ int slot[32];
    int sum = 0, lane = threadIdx.x % 32, count = blockIdx.x == MIDDLE ? awaited : N;
    for (int turn = 0; turn < 3; turn++) {
        if (threadIdx.x < 32) {
            slot[lane] = turn + lane;
            // expect warp_never_comes: deadlock
            asm volatile("bar.arrive 1, %0; bar.sync 2, 64;" ::"r"(count) : "memory");
        } else if (threadIdx.x < N) {
            asm volatile("bar.sync 1, %0;" ::"r"(count) : "memory");
            sum += slot[31 - lane];
            asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
    }
    __syncthreads();
    if (threadIdx.x == 32) out[blockIdx.x] = sum;
}

BUG(warp_never_comes) {
    int *out = filled(BLOCKS, 0);
    hand_over<<<BLOCKS, N + 32>>>(out, fixed ? N : N + 32);
    cudaDeviceSynchronize();
    CHECK(!fixed || downloaded(out, BLOCKS) == std::vector<int>(BLOCKS, 3 * 31 + 3));
}

__global__ void __cluster_dims__(2, 1, 1) exchange(int *out, int shift, bool stays) {
    __shared__ int own[N];
    cg::cluster_group cluster = cg::this_cluster();
    own[threadIdx.x] = blockIdx.x;
    cluster.sync();
    const int *other = cluster.map_shared_rank(own, cluster.block_rank() ^ 1);
    int i = threadIdx.x + (blockIdx.x == MIDDLE ? shift : 0);
    // expect cluster_overrun: out-of-bounds // expect block_may_have_exited: race|use-after-free
    out[blockIdx.x * N + threadIdx.x] = other[i];
    if (stays) cluster.sync();
}

void exchange_all(int shift, bool stays) {
    int *out = unwritten(BLOCKS * N);
    exchange<<<BLOCKS, N>>>(out, shift, stays);
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
    CHECK(shift || !stays || (first(out) == 1 && first(out + BLOCKS * N - 1) == BLOCKS - 2));
}

BUG(cluster_overrun) { exchange_all(!fixed, true); }
BUG(block_may_have_exited) { exchange_all(0, fixed); }

// The GPU follows grid barriers in full.
__global__ void rotate(int *data, int skipped) {
    int i = blockIdx.x * N + threadIdx.x;
    for (int turn = 0; turn < 3; turn++) {
        int value = data[(i + N) % (BLOCKS * N)];
        if (turn != skipped) cg::this_grid().sync();
        data[i] = value; // expect grid_barrier_skipped: race
        cg::this_grid().sync();
    }
}

BUG(grid_barrier_skipped) {
    int *data = counting(BLOCKS * N), skipped = fixed ? -1 : 1;
    void *arguments[] = {&data, &skipped};
    cudaLaunchCooperativeKernel((const void *)rotate, BLOCKS, N, arguments);
    CHECK(!fixed || first(data) == 3 * N);
}
