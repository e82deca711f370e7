// Common faults in launches of a million threads, each with its corrected twin. Run it as
// `faults NAME [fixed]`; with no arguments it lists the names.
// nvcc: -arch=sm_80
#include "bench.h"
#include <cassert>
#include <cstring>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

constexpr int BLOCK = 256, N = 1 << 20, BLOCKS = N / BLOCK;

struct Fault {
    const char *name;
    void (*run)(bool fixed);
};
static std::vector<Fault> faults;

#define FAULT(name)                                                                                \
    static void run_##name(bool fixed);                                                            \
    static bool has_##name = (faults.push_back({#name, run_##name}), true);                        \
    static void run_##name(bool fixed)

__device__ int global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <class T = int> T *random_below(size_t count, unsigned limit) {
    std::vector<T> values(count);
    for (T &value : values) value = T(next_random() % limit);
    return to_device(values);
}

template <class T = int> T *zeros(size_t count, bool cleared = true) {
    T *pointer = on_device<T>(count);
    if (cleared) cudaMemset(pointer, 0, count * sizeof(T));
    return pointer;
}

// Unwritten memory.

__global__ void accumulate(const float *frame, float *total) {
    total[global_index()] += frame[global_index()];
}
FAULT(unwritten_total) {
    float *frames = random_below<float>(3 * N, 29), *total = zeros<float>(N, fixed);
    for (int f = 0; f < 3; f++) accumulate<<<BLOCKS, BLOCK>>>(frames + f * N, total);
    to_host(total, N);
}

__global__ void parities(const unsigned *rows, unsigned *out) {
    __shared__ unsigned parity[BLOCK];
    parity[threadIdx.x] = 0;
    for (int row = 0; row < 17; row++) {
        __syncthreads();
        parity[threadIdx.x] ^= rows[row * N + global_index()];
    }
    out[global_index()] = parity[threadIdx.x];
}
FAULT(short_upload) {
    std::vector<unsigned> rows(17 * N, 5);
    unsigned *in = on_device<unsigned>(rows.size()), *out = on_device<unsigned>(N);
    cudaMemcpy(in, rows.data(), rows.size() * (fixed ? 4 : 1), cudaMemcpyHostToDevice);
    parities<<<BLOCKS, BLOCK>>>(in, out);
    to_host(out, N);
}

__global__ void scramble(unsigned *words) {
    unsigned x = words[global_index()];
    for (int round = 0; round < 8; round++) x = (x ^ x >> 15) * 0x2c1b3c6dU + round;
    words[global_index()] = x;
}
FAULT(unwritten_integers) {
    unsigned *words = zeros<unsigned>(N, fixed);
    scramble<<<BLOCKS, BLOCK>>>(words);
    to_host(words, N);
}

__global__ void tally(const unsigned char *votes, int *out, bool clears) {
    int counts[8];
    for (int c = 0; clears && c < 8; c++) counts[c] = 0;
    for (int k = 0; k < 20; k++) counts[votes[global_index() * 20 + k]]++;
    for (int c = 0; c < 8; c++) out[global_index() * 8 + c] = counts[c];
}
FAULT(unwritten_local) {
    int *out = on_device<int>(8 * N);
    tally<<<BLOCKS, BLOCK>>>(random_below<unsigned char>(20 * N, 8), out, fixed);
    to_host(out, 8 * N);
}

__global__ void reverse(float *out, int loaded) {
    __shared__ float tile[64];
    if (threadIdx.x < loaded) tile[threadIdx.x] = 1;
    __syncthreads();
    out[global_index()] = tile[63 - threadIdx.x];
}
FAULT(unwritten_shared) {
    float *out = on_device<float>(N);
    reverse<<<N / 64, 64>>>(out, fixed ? 64 : 60);
    to_host(out, N);
}

__global__ void row_sums(const float *image, int stride, float *sums) {
    float sum = 0;
    for (int x = 0; x < 12; x++) sum += image[global_index() * stride + x];
    sums[global_index()] = sum;
}
FAULT(padding_summed) {
    std::vector<float> pixels(12 * N, 1);
    float *image = on_device<float>(32 * N), *sums = on_device<float>(N);
    cudaMemcpy2D(image, 128, pixels.data(), 48, 48, N, cudaMemcpyHostToDevice);
    row_sums<<<BLOCKS, BLOCK>>>(image, fixed ? 32 : 12, sums);
    to_host(sums, N);
}

// Bad addresses.

__global__ void horner(const int *coefficients, int *out) {
    int value = 0;
    for (int k = 0; k < 4; k++) value = value * global_index() + coefficients[k];
    out[global_index()] = value;
}
FAULT(host_pointer) {
    std::vector<int> coefficients = {2, -3, 5, 7};
    int *out = on_device<int>(N);
    horner<<<BLOCKS, BLOCK>>>(fixed ? to_device(coefficients) : coefficients.data(), out);
    to_host(out, N);
}

__global__ void sum_quads(const float4 *in, float *out) {
    float4 quad = in[global_index()];
    out[global_index()] = quad.x + quad.y + quad.z + quad.w;
}
FAULT(misaligned) {
    float *in = random_below<float>(4 * N + 4, 23), *out = on_device<float>(N);
    sum_quads<<<BLOCKS, BLOCK>>>((float4 *)(in + (fixed ? 4 : 1)), out);
    to_host(out, N);
}

__global__ void twice(const int *in, int *out, int stride) {
    int i = blockIdx.x * stride + threadIdx.x;
    out[i] = 2 * in[i];
}
FAULT(short_buffers) {
    int *in = zeros(fixed ? N : N / 4), *out = on_device<int>(fixed ? N : N / 4);
    twice<<<BLOCKS, BLOCK>>>(in, out, BLOCK);
    to_host(out, fixed ? N : N / 4);
}

__global__ void columns(float *out, int rows) {
    __shared__ float grid[32][32];
    grid[threadIdx.x / 32][threadIdx.x % 32] = 1;
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < rows; k++) sum += grid[k][threadIdx.x % 32];
    out[global_index()] = sum;
}
FAULT(row_too_many) {
    float *out = on_device<float>(N);
    columns<<<N / 1024, 1024>>>(out, fixed ? 32 : 33);
    to_host(out, N);
}

__global__ void shared_bins(const unsigned char *pixels, int shift, int *out) {
    __shared__ int counts[32];
    if (threadIdx.x < 32) counts[threadIdx.x] = 0;
    __syncthreads();
    for (int k = 0; k < 16; k++) atomicAdd(&counts[pixels[k * N + global_index()] >> shift], 1);
    __syncthreads();
    if (threadIdx.x < 32) out[blockIdx.x * 32 + threadIdx.x] = counts[threadIdx.x];
}
FAULT(bins_overrun) {
    int *out = on_device<int>(BLOCKS * 32);
    shared_bins<<<BLOCKS, BLOCK>>>(random_below<unsigned char>(16 * N, 256), fixed ? 3 : 2, out);
    to_host(out, BLOCKS * 32);
}

template <int ROOM> __global__ void medians(const int *in, int *out, int window) {
    int sorted[ROOM];
    for (int filled = 0; filled < window; filled++) {
        int value = in[global_index() + filled], at = filled;
        for (; at > 0 && sorted[at - 1] > value; at--) sorted[at] = sorted[at - 1];
        sorted[at] = value;
    }
    out[global_index()] = sorted[window / 2];
}
FAULT(local_overrun) {
    int *out = on_device<int>(N);
    (fixed ? medians<16> : medians<8>)<<<BLOCKS, BLOCK>>>(random_below(N + 16, 101), out, 11);
    to_host(out, N);
}

__global__ void look_up(const int *labels, int *out) {
    assert(labels[global_index()] < 10);
    out[global_index()] = labels[global_index()];
}
FAULT(assertion) {
    look_up<<<BLOCKS, BLOCK>>>(random_below(N, fixed ? 10 : 11), on_device<int>(N));
}

// Races.

FAULT(index_lacks_block) {
    int *out = on_device<int>(N);
    twice<<<BLOCKS, BLOCK>>>(random_below(N, 9), out, fixed ? BLOCK : 0);
    to_host(out, N);
}

__global__ void add_hits(float *hits, const float *x, int stride) {
    int i = blockIdx.x * stride + threadIdx.x;
    hits[i] += x[i] < 5;
}
FAULT(blocks_share_output) {
    float *hits = zeros<float>(N), *x = random_below<float>(N, 9);
    for (int round = 0; round < 4; round++) add_hits<<<BLOCKS, BLOCK>>>(hits, x, fixed * BLOCK);
    to_host(hits, N);
}

template <class T> __global__ void count(const int *keys, T *bins, bool atomic) {
    T *bin = &bins[keys ? keys[global_index()] : global_index() % 10];
    if (atomic)
        atomicAdd(bin, 1);
    else
        *bin += 1;
}
FAULT(plain_histogram) { count<<<BLOCKS, BLOCK>>>(random_below(N, 64), zeros(64), fixed); }
FAULT(ten_bins) { count<<<BLOCKS, BLOCK>>>(nullptr, zeros<double>(10), fixed); }

__global__ void count_volatile(volatile int *total, bool atomic) {
    if (atomic)
        atomicAdd((int *)total, 1);
    else
        *total += 1;
}
FAULT(volatile_total) { count_volatile<<<BLOCKS, BLOCK>>>(zeros(1), fixed); }

__global__ void total_length(const int *lengths, int *total, bool device_wide) {
    if (device_wide)
        atomicAdd(total, lengths[global_index()]);
    else
        atomicAdd_block(total, lengths[global_index()]);
}
FAULT(narrow_scope) { total_length<<<BLOCKS, BLOCK>>>(random_below(N, 12), zeros(1), fixed); }

__global__ void last_uses(int *last, bool atomic) {
    int *slot = &last[global_index() * 7 % (N - 24)];
    if (atomic)
        atomicMax(slot, global_index());
    else
        *slot = global_index();
}
FAULT(duplicate_indices) { last_uses<<<BLOCKS, BLOCK>>>(zeros(N), fixed); }

__global__ void smooth(const int *in, int *out) {
    __shared__ int window[BLOCK + 2];
    for (int k = threadIdx.x; k < BLOCK + 2; k += BLOCK)
        window[k] = in[(blockIdx.x * BLOCK + k - 1 + N) % N];
    __syncthreads();
    out[global_index()] = window[threadIdx.x] + window[threadIdx.x + 1] + window[threadIdx.x + 2];
}
FAULT(stencil_in_place) {
    int *field = random_below(N, 53);
    smooth<<<BLOCKS, BLOCK>>>(field, fixed ? on_device<int>(N) : field);
}

__global__ void pack(const int *rows, int *packed) {
    packed[threadIdx.x * BLOCKS + blockIdx.x] = rows[global_index()];
}
FAULT(transpose_in_place) {
    int *workspace = random_below(2 * N, 1000);
    pack<<<BLOCKS, BLOCK>>>(workspace, workspace + fixed * N);
}

__global__ void mirror(const int *in, int *out, bool waits) {
    __shared__ int tile[BLOCK];
    tile[threadIdx.x] = in[global_index()];
    if (waits) __syncthreads();
    out[global_index()] = tile[BLOCK - 1 - threadIdx.x];
}
FAULT(missing_barrier) { mirror<<<BLOCKS, BLOCK>>>(random_below(N, 9), on_device<int>(N), fixed); }

template <bool WAITS> __global__ void multiply(const int *a, const int *b, int *c, int depth) {
    __shared__ int left[16][16], right[16][16];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
    int sum = 0;
    for (int base = 0; base < depth; base += 16) {
        left[y][x] = a[row * depth + base + x];
        right[y][x] = b[(base + y) * 1024 + column];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        if (WAITS) __syncthreads();
    }
    c[row * 1024 + column] = sum;
}
FAULT(tile_loop) {
    int *a = random_below(64 << 10, 13), *b = random_below(64 << 10, 7), *c = on_device<int>(N);
    (fixed ? multiply<true> : multiply<false>)<<<dim3(64, 64), dim3(16, 16)>>>(a, b, c, 64);
    to_host(c, N);
}

template <class Word> __global__ void block_sums(const int *in, int *out, int last_wait) {
    __shared__ Word part[BLOCK];
    part[threadIdx.x] = in[global_index()];
    __syncthreads();
    for (int half = BLOCK / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) part[threadIdx.x] += part[threadIdx.x + half];
        if (half >= last_wait) __syncthreads();
    }
    if (threadIdx.x == 0) out[blockIdx.x] = part[0];
}
FAULT(warp_in_step) {
    block_sums<int><<<BLOCKS, BLOCK>>>(random_below(N, 31), zeros(BLOCKS), fixed ? 1 : 64);
}
FAULT(volatile_reduction) {
    block_sums<volatile int><<<BLOCKS, BLOCK>>>(random_below(N, 31), zeros(BLOCKS), fixed ? 1 : N);
}

__global__ void copy_and_mirror(const int *in, int *out, bool waits) {
    __shared__ int tile[BLOCK];
    __pipeline_memcpy_async(&tile[threadIdx.x], &in[global_index()], sizeof(int));
    __pipeline_commit();
    if (waits) __pipeline_wait_prior(0);
    __syncthreads();
    out[global_index()] = tile[BLOCK - 1 - threadIdx.x];
}
FAULT(copy_not_awaited) {
    copy_and_mirror<<<BLOCKS, BLOCK>>>(random_below(N, 9), on_device<int>(N), fixed);
}

__global__ void pair_sums(const int *__restrict__ in, int *__restrict__ out) {
    int row = global_index() * 8;
    for (int c = 1; c < 8; c++) out[row + c] = in[row + c] + in[row + c - 1];
}
FAULT(restrict_in_place) {
    int *rows = zeros(8 * N);
    pair_sums<<<BLOCKS, BLOCK>>>(rows, fixed ? zeros(8 * N) : rows);
}

// Barriers and warp operations.

__global__ void wait_apart(int *out, int waiting) {
    if (threadIdx.x < waiting) __syncthreads();
    out[global_index()] = 1;
    __syncthreads();
    out[global_index()] += 1;
}
FAULT(divergent_barrier) { wait_apart<<<BLOCKS, BLOCK>>>(on_device<int>(N), fixed ? BLOCK : 48); }

__global__ void subtract_leader(int *data, int halves) {
    int value = data[global_index()];
    data[global_index()] = value - __shfl_sync(0xffffU << (threadIdx.x & halves), value, 0, 16);
}
FAULT(mask_omits_caller) { subtract_leader<<<BLOCKS, BLOCK>>>(random_below(N, 9), fixed * 16); }

__global__ void row_maxima(const int *in, int *out, int taking_part) {
    int best = in[global_index()];
    unsigned mask = __ballot_sync(~0U, threadIdx.x < taking_part);
    for (int gap = 16; threadIdx.x < taking_part && gap > 0; gap /= 2)
        best = max(best, __shfl_down_sync(mask, best, gap));
    if (threadIdx.x == 0) out[blockIdx.x] = best;
}
FAULT(absent_lanes) {
    row_maxima<<<N / 32, 32>>>(random_below(N, 97), on_device<int>(N / 32), fixed ? 32 : 20);
}

// Numbers.

__global__ void series(float *sum, int first) { atomicAdd(sum, 1.0f / (global_index() + first)); }
FAULT(infinite_term) {
    float *sum = zeros<float>(1);
    series<<<BLOCKS, BLOCK>>>(sum, fixed);
    to_host(sum, 1);
}

__global__ void means(const int *counts, int *out, int least) {
    out[global_index()] = 1000 / max(counts[global_index()], least);
}
FAULT(division_by_zero) {
    int *out = on_device<int>(N);
    means<<<BLOCKS, BLOCK>>>(random_below(N, 8), out, fixed);
    to_host(out, N);
}

__global__ void running_softmax(const float *in, float *out, bool skips) {
    const float *row = in + global_index() * 8;
    float top = -INFINITY, sum = 0;
    for (int c = 0; c < 8; c++) {
        if (skips && row[c] == -INFINITY) continue;
        float next = fmaxf(top, row[c]);
        sum = sum * expf(top - next) + expf(row[c] - next);
        top = next;
    }
    for (int c = 0; c < 8; c++) out[global_index() * 8 + c] = expf(row[c] - top) / sum;
}
FAULT(masked_softmax) {
    std::vector<float> logits(8 * N);
    for (int i = 0; i < 8 * N; i++) logits[i] = i % 8 < 4 ? -INFINITY : 2;
    float *out = on_device<float>(8 * N);
    running_softmax<<<BLOCKS, BLOCK>>>(to_device(logits), out, fixed);
    to_host(out, 8 * N);
}

template <class Sum> __global__ void normalise(const half *in, float *out) {
    const half *row = in + global_index() * 8;
    Sum sum = 0.0f;
    for (int c = 0; c < 8; c++) sum += Sum(row[c]) * Sum(row[c]);
    for (int c = 0; c < 8; c++) out[global_index() * 8 + c] = float(row[c]) * rsqrtf(float(sum));
}
FAULT(half_overflow) {
    half *in = to_device(std::vector<half>(8 * N, half(120)));
    float *out = on_device<float>(8 * N);
    (fixed ? normalise<float> : normalise<half>)<<<BLOCKS, BLOCK>>>(in, out);
    to_host(out, 8 * N);
}

template <class One> __global__ void mark(const int *members, unsigned long long *set) {
    atomicOr(set, One(1) << members[global_index()]);
}
FAULT(wide_shift) {
    auto kernel = fixed ? mark<unsigned long long> : mark<unsigned>;
    kernel<<<BLOCKS, BLOCK>>>(random_below(N, 64), zeros<unsigned long long>(1));
}

int main(int argc, char **argv) {
    for (const Fault &fault : faults) {
        if (argc == 1) puts(fault.name);
        if (argc > 1 && !strcmp(argv[1], fault.name)) fault.run(argc > 2);
    }
    cudaDeviceSynchronize();
}
