// What the wgmma and tcgen05 workloads share: a matrix product whose tiles TMA brings through a
// ring of stages. Only the consumers of those differ.
#pragma once
#include "bench.h"
#include "halves.h"
#include <algorithm>
#include <cuda.h>
#include <cuda_fp16.h>

// A block has two square tiles of the result, one above the other.
constexpr int N = 384, K = 384, TILE = 64, DEPTH = 64, STAGES = 3;
constexpr int SWIZZLE_BYTES = 1024; // The 128-byte swizzle repeats after eight rows.

struct Stage {
    half left[2 * TILE][DEPTH], right[TILE][DEPTH];
};
constexpr int SHARED_BYTES = STAGES * sizeof(Stage) + SWIZZLE_BYTES;

__device__ unsigned shared_address(const void *pointer) {
    return __cvta_generic_to_shared(pointer);
}

struct Barrier {
    unsigned long long word;

    __device__ void init(int count) {
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(count)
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
};

__device__ void start_copy(void *tile, const CUtensorMap &map, int k, int row, Barrier &full) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3}], [%4];"
                 :
                 : "r"(shared_address(tile)), "l"(&map), "r"(k), "r"(row),
                   "r"(shared_address(&full))
                 : "memory");
}

// For one thread to run.
__device__ void produce(const CUtensorMap &a, const CUtensorMap &b, Stage *stages, Barrier *full,
                        Barrier *empty) {
    for (int t = 0; t < K / DEPTH; t++) {
        int s = t % STAGES;
        if (t >= STAGES) empty[s].wait(t / STAGES - 1);
        full[s].arrive_expecting(sizeof(Stage));
        start_copy(stages[s].left, a, t * DEPTH, blockIdx.y * 2 * TILE, full[s]);
        start_copy(stages[s].right, b, t * DEPTH, blockIdx.x * TILE, full[s]);
    }
}

// Describes a matrix with rows of K, which is copied in boxes of box_rows by DEPTH.
CUtensorMap map_of(half *matrix, size_t rows, unsigned box_rows) {
    decltype(&cuTensorMapEncodeTiled) encode = nullptr;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void **)&encode, 12000,
                                     cudaEnableDefault);
    cuuint64_t sizes[] = {K, rows}, pitch = K * sizeof(half);
    cuuint32_t box[] = {DEPTH, box_rows}, steps[] = {1, 1};
    CUtensorMap map;
    encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, matrix, sizes, &pitch, box, steps,
           CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
           CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return map;
}

template <class Kernel> int time_product(const char *name, Kernel gemm, int threads, int scale) {
    const size_t rows = 1024 * scale;
    auto a = small_integers(rows * K), b = small_integers(K * N), transposed = b;
    for (int i = 0; i < K * N; i++) transposed[i % N * K + i / N] = b[i];
    std::vector<float> c(rows * N);
    CUtensorMap da = map_of(as_halves(a), rows, 2 * TILE),
                db = map_of(as_halves(transposed), N, TILE);
    float *dc = on_device<float>(c.size());
    cudaFuncSetAttribute(gemm, cudaFuncAttributeMaxDynamicSharedMemorySize, SHARED_BYTES);
    double device_s = device_seconds(
        [&] { gemm<<<dim3(N / TILE, rows / (2 * TILE)), threads, SHARED_BYTES>>>(da, db, dc); });
    double host_s = host_seconds([&] {
        for (size_t row = 0; row < rows; row++) {
            float sums[N] = {};
            for (int k = 0; k < K; k++)
                for (int col = 0; col < N; col++) sums[col] += a[row * K + k] * b[k * N + col];
            std::copy(sums, sums + N, &c[row * N]);
        }
    });
    return report(name, device_s, host_s, to_host(dc, c.size()) == c);
}
