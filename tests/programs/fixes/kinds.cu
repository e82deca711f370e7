// A race for each kind of fix and of place, with its result checked once the fix is in. The twins
// take the same path with `mend` true. 中文注释 stands here for a file that is not ASCII.
// nvcc: -arch=sm_90
// also: -G
#include "scenario.h"

#include <cooperative_groups.h>
#include <csignal>
#include <cuda_pipeline.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

// test_fixes.py builds the edited source with this.
#ifndef MENDED
#define MENDED false
#endif
#define RESULT(condition) CHECK(!(fixed || MENDED) || (condition))

template <bool mend> __global__ void rounds(float *out, int n) {
    __shared__ float stage[2][64];
    int t = threadIdx.x;
    float sum = 0;
    for (int round = 0; round < n; round++) {
        stage[0][t] = round;     // expect grouped, no_time, large: race
        stage[1][t] = 2 * round; // expect grouped, no_time, large: race
        __syncthreads();
        sum += stage[0][t ^ 1];
        sum += stage[1][63 - t]; /* a comment after it */
#ifdef NEVER_DEFINED
        sum = 0;
#endif
        if constexpr (mend) __syncthreads();
    }
    out[blockIdx.x * 64 + t] = sum;
}

static void run_rounds(bool fixed, int blocks) {
    float *out = unwritten<float>(blocks * 64);
    (fixed ? rounds<true> : rounds<false>)<<<blocks, 64>>>(out, 4);
    RESULT(first(out) == 18);
}

// says: at the end of the loop, removes both races. This was tried, by running the launch again
// says: warpgrind: 1 error
// never says: __syncwarp
BUG(grouped) { run_rounds(fixed, 2); }

// says: removes both races
// each: --threads=2
BUG(large) { run_rounds(fixed, 8192); }

// options: --fix-time=0
// says: This is untried
// says: warpgrind: 2 errors
BUG(no_time) { run_rounds(fixed, 2); }

__global__ void tree(int *out, int last) {
    __shared__ int sums[128];
    int t = threadIdx.x;
    sums[t] = t;
    __syncthreads();
    for (int k = blockDim.x / 2; k >= last; k /= 2)
        if (t < k) sums[t] += sums[t + k]; // expect no_braces: race "which then needs braces"
    if (t == 0) *out = sums[0];
}

BUG(no_braces) {
    int *out = unwritten(1);
    tree<<<1, 128>>>(out, fixed ? 64 : 1);
    RESULT(first(out) == (fixed ? 64 : 127 * 64));
}

template <int LAST> __global__ void unrolled_tree(int *out) {
    __shared__ int sums[128];
    int t = threadIdx.x;
    sums[t] = t;
    __syncthreads();
#pragma unroll
    for (int k = 64; k >= LAST; k /= 2) {
        if (t < k) {
            sums[t] += sums[t + k]; // expect unrolled: race "at the end of the loop"
        }
    }
    if (t == 0) *out = sums[0];
}

BUG(unrolled) {
    int *out = unwritten(1);
    (fixed ? unrolled_tree<64> : unrolled_tree<1>)<<<1, 128>>>(out);
    RESULT(first(out) == (fixed ? 64 : 127 * 64));
}

__global__ void mirror(int *out, int n, int flip) {
    __shared__ int tile[128];
    int t = threadIdx.x, sum = 0;
    for (int i = 0; i < n; i++) {
        tile[t] = i + t; // expect two_barriers: race "and `__syncthreads();` after"
        // expect farthest_pair: race
        sum += tile[t ^ flip]; // expect one_warp: race "`__syncwarp();` after"
    }
    out[t] = sum;
}

static void run_mirror(bool fixed, int n, int flip) {
    int *out = unwritten(128);
    mirror<<<1, 128>>>(out, n, fixed ? 0 : flip);
    RESULT(first(out) == n * (n - 1) / 2 + (fixed ? 0 : n * flip));
}

BUG(two_barriers) { run_mirror(fixed, 3, 127); }
BUG(one_warp) { run_mirror(fixed, 1, 1); }

// The first launch alone would get __syncwarp().
// says: threads of one block
// says: adding `__syncthreads();`
// says: warpgrind: 1 error
// never says: adding `__syncwarp
BUG(farthest_pair) {
    run_mirror(fixed, 1, 1);
    run_mirror(fixed, 1, 64);
}

__device__ int block_sum(int value) {
    __shared__ int parts[4];
    for (int k = 16; k; k /= 2) value += __shfl_down_sync(~0u, value, k);
    if (threadIdx.x % 32 == 0)
        parts[threadIdx.x / 32] = value; // expect between_calls: race "tried"
    __syncthreads();
    return parts[0] + parts[1] + parts[2] + parts[3];
}

template <bool mend> __global__ void sum_twice(int *out) {
    int once = block_sum(1);
    if constexpr (mend) __syncthreads();
    out[threadIdx.x] = block_sum(once);
}

BUG(between_calls) {
    int *out = unwritten(128);
    (fixed ? sum_twice<true> : sum_twice<false>)<<<1, 128>>>(out);
    RESULT(first(out) == 128 * 128);
}

__global__ void count(int *bins, long long *total, int step) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i % 2)
        bins[i * step % 256]++; // expect atomics: race "`atomicAdd(&bins[i * step % 256], 1);`"
    /* é */ total[i * step % 256] -= i; // expect atomics: race "(unsigned long long *)"
}

// never says: __syncthreads();
BUG(atomics) {
    int *bins = filled(256);
    long long *total = filled<long long>(256);
    count<<<4, 64>>>(bins, total, fixed ? 1 : 128);
    RESULT(downloaded(bins, 256)[fixed ? 1 : 128] == (fixed ? 1 : 128));
    RESULT(first(total) == (fixed ? 0 : -127 * 128));
}

__global__ void take_stock(int *stock) {
    if (*stock > 0) *stock -= 1; // expect tested_update: race
}

// An atomic would leave the test racing.
// says: This is untried
BUG(tested_update) { take_stock<<<1, fixed ? 1 : 64>>>(filled(1, 100)); }

__device__ unsigned tickets;

// Its second run from the memory that the first leaves would have no last block.
template <bool mend> __global__ void last_block_sums(int *parts, int *out) {
    parts[blockIdx.x] = blockIdx.x; // expect fences: race "`__threadfence();` after"
    if constexpr (mend) __threadfence();
    if (atomicAdd(&tickets, 1) == gridDim.x - 1) {
        if constexpr (mend) __threadfence();
        int sum = 0;
        for (int i = 0; i < gridDim.x; i++) sum += parts[i];
        *out = sum;
    }
}

BUG(fences) {
    int *out = unwritten(1);
    (fixed ? last_block_sums<true> : last_block_sums<false>)<<<4, 1>>>(filled(4), out);
    RESULT(first(out) == 6);
}

template <bool mend> __global__ void stage(const int *in, int *out) {
    __shared__ int tile[64];
    __pipeline_memcpy_async(&tile[threadIdx.x], &in[threadIdx.x], 4);
    __pipeline_commit();
    if constexpr (mend) __pipeline_wait_prior(0), __syncthreads();
    // expect wait_and_barrier: race "cp.async.wait_all"
    out[threadIdx.x] = tile[63 - threadIdx.x];
}

BUG(wait_and_barrier) {
    int *out = unwritten(64);
    (fixed ? stage<true> : stage<false>)<<<1, 64>>>(counting(64), out);
    RESULT(first(out) == 63);
}

__global__ void rotate(int *data, int *out, int shift) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] = i; // expect grid_barrier: race "this_grid().sync();"
    out[i] = data[(i + shift) % 256];
}

BUG(grid_barrier) {
    int *data = filled(256), *out = unwritten(256), shift = fixed ? 0 : 64;
    void *arguments[] = {&data, &out, &shift};
    cudaLaunchCooperativeKernel((void *)rotate, 4, 64, arguments);
    RESULT(first(out) == shift);
}

__global__ void in_one_branch(int *out, int n) {
    __shared__ int tile[128];
    if (threadIdx.x < n) {
        tile[threadIdx.x] = 1; // expect divergent: race "not every thread reaches it"
        out[threadIdx.x] = tile[n - 1 - threadIdx.x];
    }
    __syncthreads();
}

// never says: adding
BUG(divergent) { in_one_branch<<<1, 128>>>(unwritten(128), fixed ? 1 : 100); }

__global__ void scan_step(int *out, int distance) {
    __shared__ int tile[64];
    tile[threadIdx.x] = 1;
    __syncthreads();
    // expect one_statement: race "in one statement"
    tile[threadIdx.x] += tile[threadIdx.x ^ distance];
    out[threadIdx.x] = tile[threadIdx.x];
}

// never says: adding
BUG(one_statement) { scan_step<<<1, 64>>>(unwritten(64), fixed ? 0 : 32); }

__global__ void add_to(int *sums, const int *terms) {
    // expect no_thread_index: race "never reads threadIdx.y"
    // expect no_block_index: race "blockIdx.y * blockDim.y"
    sums[threadIdx.x] += terms[threadIdx.x];
}

// An atomic would make it clean and wrong.
// never says: removes
BUG(no_block_index) { add_to<<<dim3(1, fixed ? 1 : 2), 64>>>(filled(64), counting(64)); }

__global__ void transpose(const int *in, int *out) {
    // expect overlap: race "different arguments"
    out[threadIdx.x * 8 + blockIdx.x] = in[blockIdx.x * 8 + threadIdx.x];
}

BUG(overlap) {
    int *buffer = counting(128);
    transpose<<<8, 8>>>(buffer, buffer + (fixed ? 64 : 0));
}

__device__ void order_pair(int &a, int &b) {
    if (a > b) { // expect inlined_in_unrolled: race "removes"
        int kept = a;
        a = b;
        b = kept;
    }
}

template <int LAST> __global__ void merge_halves(int *keys) {
    __shared__ int tile[128];
    int t = threadIdx.x;
    tile[t] = 127 - t;
    tile[64 + t] = t;
    __syncthreads();
#pragma unroll
    for (int stride = 64; stride >= LAST; stride /= 2) {
        int at = 2 * t - (t & (stride - 1));
        order_pair(tile[at], tile[at + stride]);
    }
    __syncthreads();
    keys[t] = tile[t];
}

// says: warpgrind: 1 error
BUG(inlined_in_unrolled) {
    int *keys = unwritten(64);
    (fixed ? merge_halves<64> : merge_halves<1>)<<<1, 64>>>(keys);
    RESULT(downloaded(keys, 64)[63] == 63);
}

template <bool mend> __global__ void make_indices(int *indices) {
    __shared__ int tile[64];
    tile[threadIdx.x] = 1000;
    __syncthreads();
    tile[threadIdx.x] = threadIdx.x; // expect aftermath: race "Their 1 finding may follow"
    if constexpr (mend) __syncthreads();
    indices[threadIdx.x] = tile[63 - threadIdx.x];
}

__global__ void scatter(int *out, const int *indices) { out[indices[threadIdx.x]] = 1; }

// says: warpgrind: 1 error
BUG(aftermath) {
    int *indices = unwritten(64), *out = filled(64);
    (fixed ? make_indices<true> : make_indices<false>)<<<1, 64>>>(indices);
    scatter<<<1, 64>>>(out, indices);
    RESULT(downloaded(out, 64)[63] == 1);
}

__global__ void count_up(int *total) { *total += 1; } // expect beside_the_race: race

__global__ void spread_total(int *out, const int *total) {
    out[threadIdx.x] = *total; // expect beside_the_race: out-of-bounds
}

// It uses the race's result, but not as an index.
BUG(beside_the_race) {
    int *total = filled(1);
    count_up<<<1, fixed ? 1 : 2>>>(total);
    spread_total<<<1, fixed ? 8 : 9>>>(unwritten(8), total);
}

__global__ void tree_with_jumps(int *out, int last, bool skips) {
    __shared__ int sums[128];
    int t = threadIdx.x;
    sums[t] = t;
    __syncthreads();
    for (int k = 64; skips && k >= last; k /= 2) {
        if (t >= k) continue;
        sums[t] += sums[t + k]; // expect continues: race "at the start of the loop"
    }
    for (int k = 64; !skips; k /= 2) {
        if (t < k) sums[t] += sums[t + k]; // expect breaks: race "removes"
        if (k == last) break;
    }
    out[t] = sums[last == 1 ? 0 : t];
}

static void run_jumps(bool fixed, bool skips) {
    int *out = unwritten(128);
    tree_with_jumps<<<1, 128>>>(out, fixed ? 64 : 1, skips);
    RESULT(downloaded(out, 128)[127] == (fixed ? 127 : 127 * 64));
}

BUG(continues) { run_jumps(fixed, true); }
BUG(breaks) { run_jumps(fixed, false); }

__global__ void clear_and_subtract(float *out) {
    __shared__ float total;
    if (threadIdx.x == 0) total = 0;
    total -= threadIdx.x; // expect barrier_and_atomic: race "-(float)"
    __syncthreads();
    if (threadIdx.x == 0) *out = total;
}

// says: warpgrind: 1 error
// never says: __syncwarp
BUG(barrier_and_atomic) {
    float *out = unwritten<float>(1);
    clear_and_subtract<<<1, fixed ? 1 : 128>>>(out);
    RESULT(first(out) == (fixed ? 0 : -127 * 64));
}

struct Packed {
    unsigned low : 8, high : 24;
};

template <class T> __device__ void accumulate(T &sum, T term) {
    sum += term; // expect no_atomic: race
}

__global__ void update_oddly(Packed *packed, int **cursor, int *sum, int *queue) {
    packed->high += 1; // expect no_atomic: race
    cursor[0] += 1;    // expect no_atomic: race
    accumulate(*sum, 1);
    int slot = queue[0]; // expect no_atomic: race
    queue[0] += 1;       // expect no_atomic: race
    queue[1 + slot] = 1;
}

// An atomic would not compile, or would compute something else.
// never says: removes
BUG(no_atomic) {
    update_oddly<<<fixed ? 1 : 2, 1>>>(filled<Packed>(1), filled<int *>(1), filled(1), filled(4));
}

// never says: removes
BUG(no_thread_index) { add_to<<<1, dim3(32, fixed ? 1 : 2)>>>(filled(64), counting(64)); }

__global__ void noisy(int *counter, int flip) {
    __shared__ int tile[64];
    tile[threadIdx.x] = 1; // expect no_side_effects: race "removes the race"
    atomicAdd(counter, tile[threadIdx.x ^ flip] != 7);
    if (threadIdx.x == 0) printf("once\n");
}

static int signals;

// prints: once
BUG(no_side_effects) {
    int *counter, *mapped = (int *)mmap(NULL, 4096, PROT_READ | PROT_WRITE,
                                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    signal(SIGCHLD, [](int) { signals++; });
    pthread_atfork([] { signals++; }, nullptr, nullptr);
    cudaMallocHost(&counter, sizeof(int));
    cudaHostRegister(mapped, 4096, cudaHostRegisterDefault);
    *counter = 0;
    noisy<<<1, 64>>>(counter, fixed ? 0 : 1);
    noisy<<<1, 64>>>(mapped, fixed ? 0 : 32);
    cudaDeviceSynchronize();
    CHECK(*counter == 64 && *mapped == 64 && !signals && wait(nullptr) == -1);
}
