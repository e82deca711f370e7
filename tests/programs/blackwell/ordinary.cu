// Blackwell's other instructions. Conversions are held against the host code of CUDA's own headers.
// nvcc: -gencode arch=compute_100a,code=compute_100a
#include "formats.h"

#include <cuda.h>

enum { SAMPLES = 4096, CONVERSIONS = 12 };

// The same source gives cvt on the device, and software on the host.
__host__ __device__ void convert(float2 x, unsigned bits, unsigned *out) {
    __half2_raw halves[] = {__nv_cvt_fp4x2_to_halfraw2(bits, __NV_E2M1),
                            __nv_cvt_fp6x2_to_halfraw2(bits & 0x3f3f, __NV_E2M3),
                            __nv_cvt_fp6x2_to_halfraw2(bits & 0x3f3f, __NV_E3M2)};
    __nv_bfloat162_raw scales = __nv_cvt_e8m0x2_to_bf162raw(bits);
    for (__half2_raw pair : halves) *out++ = pair.x | pair.y << 16;
    *out++ = scales.x | scales.y << 16;
    *out++ = __nv_cvt_float2_to_fp4x2(x, __NV_E2M1, cudaRoundNearest);
    *out++ = __nv_cvt_float2_to_fp6x2(x, __NV_E2M3, cudaRoundNearest);
    *out++ = __nv_cvt_float2_to_fp6x2(x, __NV_E3M2, cudaRoundNearest);
    *out++ = __nv_cvt_float2_to_e8m0x2(x, __NV_SATFINITE, cudaRoundZero);
    *out++ = __nv_cvt_float2_to_e8m0x2(x, __NV_SATFINITE, cudaRoundPosInf);
    *out++ = __nv_cvt_float2_to_e8m0x2(x, __NV_NOSAT, cudaRoundPosInf);
    scales.x = bits, scales.y = bits >> 16;
    *out++ = __nv_cvt_bfloat162raw_to_e8m0x2(scales, __NV_SATFINITE, cudaRoundZero);
    *out++ = __nv_cvt_bfloat162raw_to_e8m0x2(scales, __NV_NOSAT, cudaRoundPosInf);
}

__global__ void convert_all(const float2 *x, const unsigned *bits, unsigned *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    convert(x[i], bits[i], out + i * CONVERSIONS);
}

OK(conversions) {
    std::vector<float2> x = {
        {NAN, INFINITY}, {-INFINITY, -0.f}, {0x1p-127f, 0x1.8p-127f}, {0x1p-140f, 0x1.1p127f}};
    std::vector<unsigned> bits, wanted(SAMPLES * CONVERSIONS);
    while (x.size() < SAMPLES)
        x.push_back({((int)x.size() - SAMPLES / 2) / 64.f, from_bits<float>(next_random())});
    while (bits.size() < SAMPLES) bits.push_back(next_random());
    for (int i = 0; i < SAMPLES; i++) convert(x[i], bits[i], &wanted[i * CONVERSIONS]);
    unsigned *out = unwritten<unsigned>(wanted.size());
    convert_all<<<SAMPLES / 256, 256>>>(uploaded(x), uploaded(bits), out);
    CHECK(downloaded(out, wanted.size()) == wanted);
}

// Each thread rounds with other random bits. Those of one element take every value equally often.
__global__ void round_randomly(float x, unsigned *ups) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, bits = i * 0x01010101, got[4];
    unsigned short four;
    asm("cvt.rs.f16x2.f32 %0, %1, %1, %2;" : "=r"(got[0]) : "f"(1 + x / 1024), "r"(i * 0x200020));
    asm("cvt.rs.bf16x2.f32 %0, %1, %1, %2;" : "=r"(got[1]) : "f"(-1 - x / 128), "r"(bits));
    asm("cvt.rs.satfinite.e4m3x4.f32 %0, {%1, %1, %1, %1}, %2;"
        : "=r"(got[2])
        : "f"(1 + x / 8), "r"(bits));
    asm("cvt.rs.satfinite.e2m1x4.f32 %0, {%1, %1, %1, %1}, %2;"
        : "=h"(four)
        : "f"(x / 2), "r"(bits));
    atomicAdd(&ups[0], got[0] - 0x3c003c00);
    atomicAdd(&ups[1], got[1] - 0xbf80bf80);
    atomicAdd(&ups[2], got[2] - 0x38383838);
    atomicAdd(&ups[3], __popc(four));
}

OK(stochastic_rounding) {
    unsigned *ups = filled<unsigned>(4);
    round_randomly<<<1, 256>>>(0.25f, ups);
    CHECK(downloaded(ups, 4) == std::vector<unsigned>({0x400040, 0x400040, 0x40404040, 256}));
}

__global__ void arithmetic(float *out, float one, float nan) {
    float2 a = {one, 3}, tiny = {0x1p-30f, -0x1p-30f};
    float2 pairs[] = {__fadd2_ru(a, tiny), __fmul2_rn(a, a), __ffma2_rd(a, a, tiny)};
    float words[8], own = threadIdx.x == 7 ? nan : one - threadIdx.x;
    asm("max.f32 %0, %1, %2, %3;" : "=f"(words[0]) : "f"(nan), "f"(-4.f), "f"(one));
    asm("max.abs.f32 %0, %1, %2, %3;" : "=f"(words[1]) : "f"(nan), "f"(-4.f), "f"(one));
    asm("min.NaN.f32 %0, %1, %2, %3;" : "=f"(words[2]) : "f"(one), "f"(-4.f), "f"(nan));
    asm("sub.f32.bf16 %0, %1, %2;" : "=f"(words[3]) : "h"((short)0x4040), "f"(one));
    asm("fma.rn.f32.f16 %0, %1, %1, %2;" : "=f"(words[4]) : "h"((short)0x4200), "f"(one));
    asm("redux.sync.min.f32 %0, %1, -1;" : "=f"(words[5]) : "f"(own));
    asm("redux.sync.max.abs.f32 %0, %1, -1;" : "=f"(words[6]) : "f"(own));
    asm("redux.sync.max.NaN.f32 %0, %1, -1;" : "=f"(words[7]) : "f"(own));
    if (threadIdx.x) return;
    for (float2 pair : pairs) *out++ = pair.x, *out++ = pair.y;
    for (float word : words) *out++ = isnan(word) ? 99 : word;
}

OK(arithmetic) {
    std::vector<float> wanted = {0x1.000002p0f, 3,  1, 9, 1, 0x1.1ffffep3f, 1, 4, 99, 2, 10,
                                 -30,           30, 99};
    float *out = unwritten<float>(wanted.size());
    arithmetic<<<1, 32>>>(out, 1, NAN);
    CHECK(downloaded(out, wanted.size()) == wanted);
}

// It leaves out one element, on either side.
__global__ void copy_wide(const long *in, long *out) {
    long v[4];
    in += threadIdx.x * 4;
#define WIDE "ld.global.v4.b64 {%0, %1, %2, %3}, [%4];"
    // expect wide_misaligned: misaligned "32" // expect wide_overrun: out-of-bounds
    asm(WIDE : "=l"(v[0]), "=l"(v[1]), "=l"(v[2]), "=l"(v[3]) : "l"(in));
    asm("st.global.v4.b64 [%3], {%0, _, %1, %2};" ::"l"(v[0]), "l"(v[2]), "l"(v[3]),
        "l"(out + threadIdx.x * 4));
}

static void copy_wide(int count, int skip) {
    long *out = filled<long>(128, -1);
    copy_wide<<<1, 32>>>(counting<long>(count) + skip, out);
    auto got = downloaded(out, 128);
    for (int i = 0; count == 132 && skip == 4 && i < 128; i++)
        CHECK(got[i] == (i % 4 == 1 ? -1 : i + 4));
}

BUG(wide_misaligned) { copy_wide(132, fixed ? 4 : 2); }
BUG(wide_overrun) { copy_wide(fixed ? 132 : 130, 4); }

__global__ void clear(int *out, long bytes) {
    __shared__ alignas(8) int words[32];
    // expect bulk_store_size: misaligned "multiple of 8" // expect bulk_store_overrun: out-of-bounds
    if (threadIdx.x == 0) asm volatile("st.bulk [%0], %1, 0;" ::"l"(words), "l"(bytes) : "memory");
    __syncwarp();
    out[threadIdx.x] = words[threadIdx.x] + 1;
}

static void clear(long bytes) {
    int *out = unwritten(32);
    clear<<<1, 32>>>(out, bytes);
    CHECK(downloaded(out, 32) == std::vector<int>(32, 1));
}

BUG(bulk_store_size) { clear(fixed ? 128 : 132); }
BUG(bulk_store_overrun) { clear(fixed ? 128 : 136); }

// Each byte of the first tile is its own index. The padding of the second is never written.
__global__ void byte_matrices(unsigned *out) {
    __shared__ alignas(16) unsigned char tile[16][16], padded[8][16], stored[8][16];
    unsigned t = threadIdx.x, r[4];
    for (int i = t; i < 256; i += 32) tile[i / 16][i % 16] = i;
    for (int i = t; i < 64; i += 32) padded[i / 8][i % 8] = i * 37;
    __syncwarp();
    asm volatile("ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {%0, %1}, [%3];"
                 "ldmatrix.sync.aligned.m8n16.x1.shared.b8x16.b4x16_p64 {%2}, [%4];"
                 "stmatrix.sync.aligned.m16n8.x1.trans.shared.b8 [%5], {%0};"
                 : "=&r"(r[0]), "=&r"(r[1]), "=&r"(r[2])
                 : "r"(shared_address(tile[t % 16])), "r"(shared_address(padded[t % 8])),
                   "r"(shared_address(stored[t % 8]))
                 : "memory");
    __syncwarp();
    r[3] = ((unsigned *)stored)[t];
    for (int i = 0; i < 4; i++) out[i * 32 + t] = ~r[i];
}

OK(byte_matrices) {
    unsigned *out = unwritten<unsigned>(128);
    byte_matrices<<<1, 32>>>(out);
    auto got = downloaded((unsigned char *)out, 512);
    for (unsigned char &byte : got) byte = ~byte;
    for (int i = 0; i < 128; i++) {
        int t = i / 4, row = t % 4 * 4 + i % 4;
        CHECK(got[i] == row * 16 + t / 4 && got[128 + i] == row * 16 + t / 4 + 8);
        CHECK(got[256 + i] == (i / 2 * 37 >> i % 2 * 4 & 15));
        CHECK(got[384 + (t % 4 * 2 + i % 2) * 16 + i / 2 % 2 * 8 + t / 4] == got[i]);
    }
}

enum { ROW_BYTES = 128, TILE_BYTES = 4 * ROW_BYTES };
enum Copy { TILE, GATHER, TO_PEER, TO_PEER_ALONE };

// The odd block of a pair may load a tile for which the even one waits.
__global__ void __cluster_dims__(2)
    fetch(const __grid_constant__ CUtensorMap map, Copy copy, int bytes, uint4 *out) {
    __shared__ alignas(1024) uint4 tile[TILE_BYTES / 16];
    __shared__ Barrier full;
    unsigned to = shared_address(tile), signal = shared_address(&full);
    tile[threadIdx.x] = {};
    if (threadIdx.x == 0) full.init(1);
    PTX("fence.proxy.async;");
    cluster_sync();
    if (threadIdx.x == 0 && blockIdx.x == 1) {
#define FETCH(mode, corner)                                                                        \
    asm volatile(                                                                                  \
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes" mode         \
        " [%0], [%1, " corner "], [%2];" ::"r"(to),                                                \
        "l"(&map), "r"(signal)                                                                     \
        : "memory")
        if (copy >= TO_PEER) signal &= 0xfeffffff;
        if (copy == GATHER) FETCH(".tile::gather4", "{0, 3, 0, 9, 1}");
        if (copy == TO_PEER) FETCH(".cta_group::2", "{0, 0}");
        if (copy == TILE || copy == TO_PEER_ALONE)
            FETCH("", "{0, 0}"); // expect peer_signal: api-error ".cta_group::2"
    }
    if (threadIdx.x == 0 && blockIdx.x == (copy < TO_PEER))
        full.arrive_expecting(bytes), full.wait(0);
    cluster_sync();
    if (blockIdx.x == 1) out[threadIdx.x] = tile[threadIdx.x];
}

// Of four rows of 128 elements, or of bytes. `place` says where a byte of a row lands, if anywhere.
template <class Place>
static void check_fetch(Copy copy, CUtensorMapDataType type, CUtensorMapSwizzle swizzle,
                        int row_bytes, Place place) {
    decltype(&cuTensorMapEncodeTiled) encode = nullptr;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void **)&encode, 12000,
                                     cudaEnableDefault);
    std::vector<unsigned char> bytes(TILE_BYTES), wanted(TILE_BYTES);
    for (unsigned char &byte : bytes) byte = next_random();
    cuuint32_t width = type == CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B ? 256 : 128;
    cuuint64_t sizes[] = {width, 4}, pitch = ROW_BYTES;
    cuuint32_t box[] = {width, copy == GATHER ? 1U : 4U}, steps[] = {1, 1};
    CUtensorMap map;
    CHECK(encode(&map, type, 2, uploaded(bytes), sizes, &pitch, box, steps,
                 CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                 CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS);
    unsigned char *out = unwritten<unsigned char>(TILE_BYTES);
    fetch<<<2, 32>>>(map, copy, 4 * row_bytes, (uint4 *)out);
    auto got = downloaded(out, TILE_BYTES);
    for (int row = 0; row < 4; row++)
        for (int i = 0; i < row_bytes; i++)
            CHECK(place(row, i) < 0 || got[place(row, i)] == bytes[row * ROW_BYTES + i]);
}

static int in_order(int row, int i) { return row * ROW_BYTES + i; }

OK(tensor_copies) {
    const auto bytes = CU_TENSOR_MAP_DATA_TYPE_UINT8;
    const auto plain = CU_TENSOR_MAP_SWIZZLE_NONE;
    check_fetch(GATHER, bytes, plain, 128, [](int row, int i) {
        return row == 2 ? -1 : in_order(row ? (3 - row) / 2 * 3 : 1, i);
    });
    check_fetch(TILE, bytes, CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B, 128,
                [](int row, int i) { return in_order(row, i ^ row * 32); });
    check_fetch(TILE, CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B, plain, 128, in_order);
    check_fetch(TILE, CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B, plain, 64,
                [](int row, int i) { return in_order(row, i / 8 * 16 + i % 8); });
    check_fetch(TILE, CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B, CU_TENSOR_MAP_SWIZZLE_128B, 96,
                [](int row, int i) { return in_order(row, (i / 12 ^ row) * 16 + i % 12); });
}

BUG(peer_signal) {
    check_fetch(fixed ? TO_PEER : TO_PEER_ALONE, CU_TENSOR_MAP_DATA_TYPE_UINT8,
                CU_TENSOR_MAP_SWIZZLE_NONE, 128, in_order);
}

__global__ void store_some_bytes(unsigned *out) {
    __shared__ alignas(16) unsigned words[32];
    words[threadIdx.x] = ~0U;
    PTX("fence.proxy.async;");
    __syncwarp();
    if (threadIdx.x) return;
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%0], [%1], 128, %2;"
                 "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
                 "st.async.release.gpu.global.u32 [%0 + 128], 7;"
                 :
                 : "l"(out), "r"(shared_address(words)), "h"((short)0x0f61)
                 : "memory");
}

OK(masked_copy) {
    unsigned *out = filled<unsigned>(33), wanted[] = {0xff, 0xffff00, ~0U, 0};
    store_some_bytes<<<1, 32>>>(out);
    auto got = downloaded(out, 33);
    for (int i = 0; i < 32; i++) CHECK(got[i] == wanted[i % 4]);
    CHECK(got[32] == 7);
}

enum Theft { HONEST, UNWAITED, UNCHECKED, INSISTENT };

__device__ void try_cancel(uint4 *response, Barrier *answered) {
    asm volatile(
        "clusterlaunchcontrol.try_cancel.async.mbarrier::complete_tx::bytes.b128 [%0], [%1];"
        :
        : "l"(response), "l"(answered)
        : "memory");
}

__device__ bool query_cancel(const uint4 *response, unsigned &x, unsigned &y) {
    int granted;
    asm volatile(
        "{ .reg .b128 r; .reg .pred p; ld.b128 r, [%3];"
        " clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, r; selp.b32 %0, 1, 0, p;"
        " clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {%1, %2, _, _}, r; }"
        : "=r"(granted), "=r"(x), "=r"(y)
        : "l"(response)
        : "memory");
    return granted;
}

// Each block adds 1 to its own counts, and to those of the blocks that it cancels. The fences are
// those of the CUDA Programming Guide's loop.
__global__ void steal(int *counts, Theft theft) {
    __shared__ uint4 response;
    __shared__ Barrier answered;
    if (threadIdx.x == 0) answered.init(1);
    for (unsigned round = 0, x = blockIdx.x, y = blockIdx.y, failures = 0;; round++) {
        __syncthreads();
        if (threadIdx.x == 0) {
            PTX("fence.proxy.async::generic.acquire.sync_restrict::shared::cluster.cluster;");
            asm volatile("mbarrier.arrive.expect_tx.relaxed.cta.b64 _, [%0], 16;" ::"l"(&answered));
            // expect unwaited_response: race "16 bytes" // expect cancel_after_failure: api-error
            try_cancel(&response, &answered);
        }
        if (!failures) counts[(y * gridDim.x + x) * 64 + threadIdx.x]++;
        theft == UNWAITED ? __syncthreads() : answered.wait(round);
        // expect index_after_failure: uninitialized "not cancelled"
        bool granted = query_cancel(&response, x, y);
        PTX("fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster;");
        if (granted) continue;
        if (theft == UNCHECKED && x == 1000) counts[0] = 0;
        if (theft != INSISTENT || failures++) return;
    }
}

static void steal(Theft theft) {
    int *counts = filled(5 * 7 * 64);
    steal<<<dim3(5, 7), 64>>>(counts, theft);
    CHECK(downloaded(counts, 5 * 7 * 64) == std::vector<int>(5 * 7 * 64, 1));
}

// each: --threads=2
// each: --seed=1
OK(cancelled_blocks) { steal(HONEST); }
BUG(unwaited_response) { steal(fixed ? HONEST : UNWAITED); }
BUG(index_after_failure) { steal(fixed ? HONEST : UNCHECKED); }
BUG(cancel_after_failure) { steal(fixed ? HONEST : INSISTENT); }
