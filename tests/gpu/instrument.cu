// Correct launches that must pass on the GPU alone, and batches with a fault in their middle.
#include "scenario.h"

#include <cooperative_groups.h>

constexpr int N = 256;

__global__ void add_one(int *data, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    // clang-format off
    if (i < count) data[i] += 1; // expect fault_in_batch: out-of-bounds // expect streams: stream-race // expect reset: out-of-bounds|host-pointer
    // clang-format on
}

__global__ void sum(const int *in, int *total) {
    __shared__ int part[N];
    int t = threadIdx.x;
    part[t] = in[t];
    for (int stride = N / 2; stride >= 32; stride /= 2) {
        __syncthreads();
        if (t < stride) part[t] += part[t + stride];
    }
    if (t >= 32) return;
    int value = part[t];
    for (int stride = 16; stride; stride /= 2) value += __shfl_down_sync(~0u, value, stride);
    if (t == 0) atomicAdd(total, value);
}

OK(reduction) {
    int *total = filled(1, 0);
    sum<<<3, N>>>(counting(N), total);
    CHECK(first(total) == 3 * N * (N - 1) / 2);
}

struct Rows {
    int **rows;
    int width;
};

__constant__ int weights[4] = {1, 2, 3, 4};
__device__ int bias = 5;

__device__ __noinline__ int weighted(const int *values, int i) {
    return values[i] * weights[i % 4];
}

__global__ void through_pointers(Rows table, int *out) {
    extern __shared__ int copy[];
    int own[8], t = threadIdx.x;
    copy[t] = table.rows[blockIdx.x][t];
    for (int i = 0; i < 8; i++) own[i] = i * t;
    __syncthreads();
    out[blockIdx.x * table.width + t] =
        weighted(copy, table.width - 1 - t) + weighted(own, t % 8) + bias;
}

OK(spaces) {
    int *out = unwritten(64);
    Rows table = {uploaded<int *>({counting(32), filled(32, 2)}), 32};
    through_pointers<<<2, 32, 32 * sizeof(int)>>>(table, out);
    std::vector<int> got = downloaded(out, 64);
    CHECK(got[0] == 31 * 4 + 5 && got[35] == 2 + 9 * 4 + 5);
}

// Each launch takes effect once, though the batch is undone and issued again.
BUG(fault_in_batch) {
    int *data = filled(100, 0);
    for (int i = 0; i < 9; i++) add_one<<<1, 128>>>(data, i == 4 && !fixed ? 101 : 100);
    CHECK(downloaded(data, 100) == std::vector<int>(100, 9));
}

BUG(streams) {
    int *data = filled(N, 0);
    cudaStream_t a, b;
    cudaStreamCreate(&a);
    cudaStreamCreate(&b);
    add_one<<<1, N>>>(data, 0);
    add_one<<<1, N, 0, a>>>(data, N / 2 + !fixed);
    add_one<<<1, N, 0, b>>>(data + N / 2, N / 2);
    cudaDeviceSynchronize();
}

__global__ void set_bytes(char *data, int step) { data[threadIdx.x * step] = 1; }

__global__ void count_set(const char *data, int *count) {
    if (data[threadIdx.x]) atomicAdd(count, 1); // expect holes: uninitialized
}

// What one instrumented kernel writes is known, byte by byte, after its batch.
BUG(holes) {
    char *data = unwritten<char>(128);
    set_bytes<<<1, 64>>>(data, fixed ? 1 : 2);
    cudaDeviceSynchronize();
    count_set<<<1, 64>>>(data, filled(1, 0));
}

__global__ void tile_sums(const int *in, int *out) {
    auto tile = cooperative_groups::tiled_partition<16>(cooperative_groups::this_thread_block());
    out[threadIdx.x] = tile.shfl_xor(in[threadIdx.x], 1);
}

OK(tiles) {
    int *out = unwritten(64);
    tile_sums<<<1, 64>>>(counting(64), out);
    CHECK(first(out) == 1);
}

// Every lane fights for one race cell between a __syncwarp and a barrier.
__global__ void contend(int *out) {
    __shared__ int counts[32];
    int t = threadIdx.x, sum = 0;
    if (t < 32) counts[t] = 0;
    __syncthreads();
    for (int turn = 0; turn < 20; turn++) {
        __syncwarp();
        atomicAdd(&counts[t * turn % 3], 1);
        __syncthreads();
        sum += __syncthreads_count(counts[0] + counts[1] + counts[2] == (turn + 1) * N);
    }
    out[blockIdx.x * N + t] = sum;
}

OK(contention) {
    int *out = unwritten(8 * N);
    contend<<<8, N>>>(out);
    CHECK(downloaded(out, 8 * N) == std::vector<int>(8 * N, 20 * N));
}

__global__ void vote(int *out, int late) {
    if (threadIdx.x >= late) __syncthreads(); // expect mixed_barriers: barrier-divergence
    __syncthreads();
    out[threadIdx.x] = __syncthreads_count(1);
    __syncthreads();
}

BUG(mixed_barriers) {
    vote<<<1, 64>>>(unwritten(64), fixed ? 0 : 32);
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
}

// With -G, the counting barrier is a function without a source.
__global__ void count_at_once(int *out, int late) {
    if (threadIdx.x >= late) __syncthreads();  // expect plain_meets_count: barrier-divergence
    out[threadIdx.x] = __syncthreads_count(1); // expect plain_meets_count: barrier-divergence
}

BUG(plain_meets_count) { count_at_once<<<1, 64>>>(unwritten(64), fixed ? 0 : 32); }

__global__ void two_arrays(int *out) {
    extern __shared__ int counts[];
    extern __shared__ char flags[];
    counts[threadIdx.x] = flags[4 * N + threadIdx.x] = 1;
    __syncthreads();
    out[blockIdx.x * N + threadIdx.x] = counts[0] + flags[4 * N];
}

// says: two_arrays is checked on the CPU, which is slow: it has several extern __shared__ arrays
OK(not_instrumented) { two_arrays<<<N, N, 5 * N>>>(unwritten(N * N)); }

// says: MiB of shadow, which do not fit on the GPU
OK(no_room) {
    size_t available, total, count = 32 << 20;
    cudaMemGetInfo(&available, &total);
    unwritten<char>(available - 2 * count * sizeof(int));
    int *data = unwritten(count);
    cudaMemset(data, 0, count * sizeof(int));
    add_one<<<N, N>>>(data, N);
    CHECK(first(data) == 1);
}

BUG(reset) {
    int *data = filled(N, 0);
    add_one<<<1, N>>>(data, N);
    cudaDeviceReset();
    if (fixed) data = filled(N, 0);
    add_one<<<1, N>>>(data, N);
}
