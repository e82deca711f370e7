// Bulk and tensor copies, their proxies, and wgmma's operands and registers.
// nvcc: -gencode arch=compute_90a,code=compute_90a -lcuda
#include "scenario.h"

#include <cuda.h>
#include <cuda/barrier>

// clang-format off
#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define LOAD(to, from, bytes, mbarrier) \
    PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;" \
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];", \
        "r"(at(to)), "l"(from), "r"(bytes), "r"(at(mbarrier)))
#define STORE(to, from, bytes) \
    PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;", \
        "l"(to), "r"(at(from)), "r"(bytes))
#define FINISH() PTX("cp.async.bulk.wait_group 0;")

__device__ unsigned at(const void *pointer) { return __cvta_generic_to_shared(pointer); }
__device__ void init(long long *mbarrier) { PTX("mbarrier.init.shared.b64 [%0], 1;", "r"(at(mbarrier))); }
__device__ void wait(long long *mbarrier, int parity = 0) {
    PTX("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again; }",
        "r"(at(mbarrier)), "r"(parity));
}

// Proxies.

enum Fencer { NOBODY, WRITERS, WRITERS_TOO_EARLY, ISSUER_AFTER_BARRIER, ISSUER_BEFORE_BARRIER, OTHER_SPACE };

__global__ void emit(int *out, Fencer fencer) {
    __shared__ alignas(16) int tile[64];
    if (fencer == WRITERS_TOO_EARLY) PTX("fence.proxy.async;");
    tile[threadIdx.x] = 1; // expect no_fence, early_fence, fence_of_one_writer, fence_of_other_space: race error "fence.proxy.async.shared::cta"
    if (fencer == WRITERS || (fencer == ISSUER_BEFORE_BARRIER && !threadIdx.x)) PTX("fence.proxy.async.shared::cta;");
    if (fencer == OTHER_SPACE) PTX("fence.proxy.async.global;");
    __syncthreads();
    if (threadIdx.x) return;
    if (fencer == ISSUER_AFTER_BARRIER) PTX("fence.proxy.async;");
    STORE(out, tile, 256);
    FINISH();
}

BUG(no_fence) { emit<<<1, 64>>>(unwritten(64), fixed ? WRITERS : NOBODY); }
BUG(early_fence) { emit<<<1, 64>>>(unwritten(64), fixed ? WRITERS : WRITERS_TOO_EARLY); }
BUG(fence_of_other_space) { emit<<<1, 64>>>(unwritten(64), fixed ? WRITERS : OTHER_SPACE); }
BUG(fence_of_one_writer) { emit<<<1, 64>>>(unwritten(64), fixed ? ISSUER_AFTER_BARRIER : ISSUER_BEFORE_BARRIER); }

// The lanes write the very bytes that the copy's units cover.
__global__ void emit_from_warp(int4 *out, bool sync) {
    __shared__ int4 tile[32];
    tile[threadIdx.x] = {1, 2, 3, 4}; // expect warp_not_gathered: race
    PTX("fence.proxy.async;");
    if (sync) __syncwarp();
    if (threadIdx.x) return;
    STORE(out, tile, 512);
    FINISH();
}

BUG(warp_not_gathered) { emit_from_warp<<<1, 32>>>(unwritten<int4>(32), fixed); }

__global__ void fetch_from_other_block(int *data, int *flag, int *out, int fencing_block) {
    __shared__ alignas(16) int tile[4];
    __shared__ long long mbarrier;
    if (blockIdx.x == 0) {
        data[2] = 7; // expect global_without_fence: race error "fence.proxy.async.global"
        if (fencing_block == 0) PTX("fence.proxy.async.global;");
        __threadfence();
        atomicExch(flag, 1);
        return;
    }
    while (!atomicAdd(flag, 0)) {}
    __threadfence();
    if (fencing_block == 1) PTX("fence.proxy.async.global;");
    init(&mbarrier);
    LOAD(tile, data, 16, &mbarrier);
    wait(&mbarrier);
    *out = tile[2];
}

BUG(global_without_fence) { fetch_from_other_block<<<2, 1>>>(filled(4), filled(1), filled(1), fixed ? 0 : -1); }
OK(global_fenced_by_reader) { fetch_from_other_block<<<2, 1>>>(filled(4), filled(1), filled(1), 1); }

// A tile that was only read needs no fence before it is filled again.
__global__ void refill(const int *in, int *out, bool writes, bool barrier) {
    __shared__ alignas(16) int tile[64];
    __shared__ long long mbarrier;
    if (!threadIdx.x) init(&mbarrier);
    __syncthreads();
    for (int round = 0; round < 2; round++) {
        if (!threadIdx.x) LOAD(tile, in, 256, &mbarrier);
        if (barrier || round || threadIdx.x) wait(&mbarrier, round);
        out[threadIdx.x] += tile[threadIdx.x]; // expect read_without_wait: race "mbarrier.try_wait"
        if (writes) tile[threadIdx.x] = 0; // expect overwrites_without_fence: race error "proxy"
        __syncthreads();
    }
}

BUG(overwrites_without_fence) { refill<<<1, 64>>>(filled(64), filled(64), !fixed, true); }
// never says: __pipeline_wait_prior
// says: a bulk copy by thread 0 of block 0
BUG(read_without_wait) { refill<<<1, 64>>>(filled(64), filled(64), false, fixed); }

// libcu++ runs no fence before the bulk copy that it chooses.
__global__ void library_copy(const int *in, int *out) {
    __shared__ alignas(16) int tile[64];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (!threadIdx.x) init(&barrier, 64);
    tile[threadIdx.x] = 0; // expect memcpy_async_over_written_tile: race note
    __syncthreads();
    if (!threadIdx.x) cuda::memcpy_async(tile, in, cuda::aligned_size_t<16>(256), barrier);
    barrier.arrive_and_wait();
    out[threadIdx.x] = tile[threadIdx.x];
}

OK(memcpy_async_over_written_tile) { library_copy<<<1, 64>>>(filled(64), filled(64)); }

// Which copy a wait is for.

__global__ void many_mbarriers(const int *in, int *out, int skipped) {
    enum { COUNT = 70 };
    __shared__ alignas(16) int tiles[COUNT][4];
    __shared__ long long mbarriers[COUNT];
    for (int i = 0; i < COUNT; i++) {
        init(&mbarriers[i]);
        LOAD(tiles[i], in, 16, &mbarriers[i]);
    }
    for (int i = 0; i < COUNT; i++)
        if (i != skipped) wait(&mbarriers[i]);
    *out = tiles[1][0]; // expect every_mbarrier_but_its_own: race
    wait(&mbarriers[1]);
}

BUG(every_mbarrier_but_its_own) { many_mbarriers<<<1, 1>>>(filled(4), filled(1), fixed ? 2 : 1); }

__global__ void try_once(const int *in, int *out, bool loops) {
    __shared__ alignas(16) int tile[4];
    __shared__ long long mbarrier;
    init(&mbarrier);
    LOAD(tile, in, 16, &mbarrier);
    if (loops) wait(&mbarrier);
    else PTX("{ .reg .pred done; mbarrier.try_wait.parity.shared.b64 done, [%0], 0; }", "r"(at(&mbarrier)));
    *out = ((volatile int *)tile)[0]; // expect failed_wait_ignored: race "in a loop"
    wait(&mbarrier);
}

BUG(failed_wait_ignored) { try_once<<<1, 1>>>(filled(4), filled(1), fixed); }

__global__ void phases(const int *in, int *out, bool flips, int announced) {
    __shared__ alignas(16) int tile[4];
    __shared__ long long mbarrier;
    init(&mbarrier);
    for (int round = 0; round < 2; round++) {
        if (announced) PTX("mbarrier.expect_tx.shared.b64 [%0], %1;", "r"(at(&mbarrier)), "r"(announced));
        LOAD(tile, in, 16, &mbarrier);
        wait(&mbarrier, flips ? round : 0); // expect too_many_bytes_announced: deadlock "32 bytes fewer"
        out[round] = tile[0]; // expect parity_never_flips: race "phase"
    }
}

BUG(parity_never_flips) { phases<<<1, 1>>>(filled(4), filled(2), fixed, 0); }
// says: in phase 0, its mbarrier has all
BUG(too_many_bytes_announced) { phases<<<1, 1>>>(filled(4), filled(2), true, fixed ? 0 : 32); }

__global__ void two_issuers(int *out, int waiters) {
    __shared__ alignas(16) int tiles[2][4];
    if (threadIdx.x < 8) tiles[threadIdx.x / 4][threadIdx.x % 4] = 1;
    PTX("fence.proxy.async;");
    __syncthreads();
    if (threadIdx.x < 2) STORE(out + 4 * threadIdx.x, tiles[threadIdx.x], 16);
    if (threadIdx.x < waiters) PTX("cp.async.bulk.wait_group.read 0;");
    __syncthreads();
    if (!threadIdx.x) tiles[1][0] = 2; // expect group_of_another_lane: race "cp.async.bulk.wait_group.read"
    FINISH();
}

BUG(group_of_another_lane) { two_issuers<<<1, 32>>>(unwritten(8), fixed ? 2 : 1); }

__global__ void emit_sized(int *out, int bytes, bool waits) {
    __shared__ alignas(16) int tile[8];
    for (int &word : tile) word = 1;
    PTX("fence.proxy.async;");
    STORE(out, tile, bytes); // expect odd_size: misaligned "24 bytes" // expect pending_at_exit: use-after-free note
    if (waits) FINISH();
}

BUG(odd_size) { emit_sized<<<1, 1>>>(filled(8), fixed ? 32 : 24, true); }
OK(pending_at_exit) { emit_sized<<<1, 1>>>(filled(8), 32, false); }
// never says: may have exited
OK(awaited_at_exit) { emit_sized<<<1, 1>>>(filled(8), 32, true); }

__global__ void emit_by_every_lane(int *out) {
    __shared__ alignas(16) int tile[32];
    tile[threadIdx.x] = 5;
    PTX("fence.proxy.async;");
    __syncwarp();
    STORE(out, tile, 128);
    FINISH();
}

// never says: note[
OK(one_store_from_every_lane) {
    int *out = unwritten(32);
    emit_by_every_lane<<<1, 32>>>(out);
    CHECK(first(out + 31) == 5);
}

// Tensors. An H100 aborts each faulty form of these copies.

static CUtensorMap map_of_square() {
    CUtensorMap map;
    cuuint64_t sizes[] = {16, 16}, strides[] = {64};
    cuuint32_t box[] = {8, 8}, steps[] = {1, 1};
    CHECK(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, counting(256), sizes, strides, box, steps,
                                 CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                                 CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS);
    return map;
}

enum { RELEASES = 1, ACQUIRES = 2 };

// With `room`, the map is first copied there.
__global__ void move_tile(const __grid_constant__ CUtensorMap given, int shift, int2 from, int2 to, int *room, int fences) {
    __shared__ alignas(128) int tiles[128];
    __shared__ long long mbarrier;
    const void *map = room ? (const void *)room : &given;
    for (int i = 0; room && i < 32; i++) room[i] = ((const int *)&given)[i]; // expect map_not_released, map_not_acquired: race error "tensormap"
    if (fences & RELEASES) PTX("fence.proxy.tensormap::generic.release.gpu;");
    if (fences & ACQUIRES) PTX("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;", "l"(map));
    init(&mbarrier);
    PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 256;", "r"(at(&mbarrier)));
#define TENSOR_LOAD "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
    PTX(TENSOR_LOAD, "r"(at(tiles + shift)), "l"(map), "r"(from.x), "r"(from.y), "r"(at(&mbarrier))); // expect odd_tile, odd_column, odd_map: misaligned
    wait(&mbarrier);
#define TENSOR_STORE "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%1, {%2, %3}], [%0]; cp.async.bulk.commit_group;"
    PTX(TENSOR_STORE, "r"(at(tiles + shift)), "l"(map), "r"(to.x), "r"(to.y)); // expect odd_tile, odd_map: misaligned // expect store_before_tensor: out-of-bounds
    FINISH();
}

static void move(int shift, int2 from, int2 to, int *room = nullptr, int fences = 0) {
    move_tile<<<1, 1>>>(map_of_square(), shift, from, to, room, fences);
}

OK(tiles_over_the_edges) { move(0, {-4, -1}, {12, 12}); }
BUG(odd_tile) { move(fixed ? 32 : 16, {0, 0}, {8, 8}); }
BUG(odd_column) { move(0, {fixed ? 4 : 2, 1}, {8, 8}); }
BUG(store_before_tensor) { move(0, {0, 0}, {fixed ? 0 : -4, 8}); }
BUG(odd_map) { move(0, {0, 0}, {8, 8}, unwritten(64) + (fixed ? 16 : 8), RELEASES | ACQUIRES); }
BUG(map_not_released) { move(0, {0, 0}, {8, 8}, unwritten(32), ACQUIRES | (fixed ? RELEASES : 0)); }
BUG(map_not_acquired) { move(0, {0, 0}, {8, 8}, unwritten(32), RELEASES | (fixed ? ACQUIRES : 0)); }

// One warp makes a map of `data` from zeros, as Triton does, and loads a tile over the edge with it.
__global__ void make_map(const int *data, int *room, int *out, bool acquires) {
    __shared__ alignas(128) int map[32], tile[32];
    __shared__ long long mbarrier;
    map[threadIdx.x] = 0;
    __syncwarp();
#define REPLACE(field, operands, ...) PTX("tensormap.replace.tile." field " [%0], " operands ";", "r"(at(map)), ##__VA_ARGS__)
    if (threadIdx.x == 0) {
        REPLACE("global_address.shared::cta.b1024.b64", "%1", "l"(data));
        REPLACE("rank.shared::cta.b1024.b32", "1");
        REPLACE("elemtype.shared::cta.b1024.b32", "9"); // f64
        REPLACE("box_dim.shared::cta.b1024.b32", "0, 4");
        REPLACE("box_dim.shared::cta.b1024.b32", "1, 4");
        REPLACE("global_dim.shared::cta.b1024.b32", "0, 8");
        REPLACE("global_dim.shared::cta.b1024.b32", "1, 3");
        REPLACE("global_stride.shared::cta.b1024.b64", "0, 64");
        REPLACE("element_stride.shared::cta.b1024.b32", "0, 1");
        REPLACE("element_stride.shared::cta.b1024.b32", "1, 1");
    }
    __syncwarp();
    PTX("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;", "l"(room), "r"(at(map))); // expect own_map_not_acquired: race error "tensormap"
    if (threadIdx.x) return;
    if (acquires) PTX("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;", "l"(room));
    init(&mbarrier);
    PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 128;", "r"(at(&mbarrier)));
    PTX(TENSOR_LOAD, "r"(at(tile)), "l"(room), "r"(2), "r"(0), "r"(at(&mbarrier)));
    wait(&mbarrier);
    for (int i = 0; i < 32; i++) out[i] = tile[i];
}

BUG(own_map_not_acquired) {
    int *out = unwritten(32), got[32];
    make_map<<<1, 32>>>(counting(48), unwritten(32), out, fixed);
    CHECK(cudaMemcpy(got, out, sizeof got, cudaMemcpyDeviceToHost) == cudaSuccess);
    for (int i = 0; i < 32; i++) CHECK(got[i] == (i < 24 ? i / 8 * 16 + 4 + i % 8 : 0));
}

// wgmma.

#define SUMS(d) "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
#define PRODUCT(d) \
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, {%4,%4,%4,%4}, %5, 1, 1, 1, 0;" \
                 "wgmma.commit_group.sync.aligned;" : SUMS(d) : "r"(0x3c003c00), "l"(at(tile) >> 4 | 8ull << 16 | 16ull << 32) : "memory")
#define FENCE(d) asm volatile("wgmma.fence.sync.aligned;" : SUMS(d)::"memory")
#define WAIT(d, pending) asm volatile("wgmma.wait_group.sync.aligned %4;" : SUMS(d) : "n"(pending) : "memory")

enum Slip { NO_SLIP, NO_PROXY_FENCE, COPIED, EARLY_REFILL, WRONG_SUMS, NO_FIRST_FENCE, NO_SECOND_FENCE };

// Two products are in flight, and the first one's sums are scaled while the second runs.
template <Slip slip> __global__ void overlap(const short *in, float *out, int rounds) {
    __shared__ alignas(128) short tile[128];
    float first[4] = {}, second[4] = {};
    if (slip != COPIED) tile[threadIdx.x] = 0x3c00; // expect operand_without_fence: race error "proxy"
    if (slip == COPIED && threadIdx.x < 16)
        PTX("cp.async.cg.shared.global [%0], [%1], 16; cp.async.wait_all;", "r"(at(tile + threadIdx.x * 8)), "l"(in)); // expect operand_copied_without_fence: race note
    if (slip != NO_PROXY_FENCE && slip != COPIED) PTX("fence.proxy.async;");
    __syncthreads();
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        if (slip != NO_FIRST_FENCE && (slip != NO_SECOND_FENCE || !round)) FENCE(first);
        PRODUCT(first); // expect first_fence_missing, second_fence_missing: race note "wgmma.fence"
        PRODUCT(second);
        WAIT(first, 1);
        first[0] *= 0.5f;
        if (slip == WRONG_SUMS) out[threadIdx.x] = second[1]; // expect sums_still_pending: race note "wgmma.wait_group"
        if (slip == EARLY_REFILL && round == rounds - 1) tile[threadIdx.x] = 0; // expect operand_refilled: race error "wgmma.wait_group"
        WAIT(second, 0);
    }
    out[threadIdx.x] = first[0] + second[0];
}

template <Slip slip> static void multiply(bool fixed, int rounds = 2) {
    (fixed ? overlap<NO_SLIP> : overlap<slip>)<<<1, 128>>>(filled<short>(8, 0x3c00), unwritten<float>(128), rounds);
}

// never says: wgmma
OK(overlapping_products) { multiply<NO_SLIP>(true); }
BUG(operand_without_fence) { multiply<NO_PROXY_FENCE>(fixed); }
BUG(operand_refilled) { multiply<EARLY_REFILL>(fixed); }
OK(operand_copied_without_fence) { multiply<COPIED>(false); }
OK(sums_still_pending) { multiply<WRONG_SUMS>(false); }
OK(first_fence_missing) { multiply<NO_FIRST_FENCE>(false, 1); }
OK(second_fence_missing) { multiply<NO_SECOND_FENCE>(false); }
