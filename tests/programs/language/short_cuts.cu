// Faults at the edges of the short cuts: stretches between barriers that only read shared memory,
// stores that are only logged, and blocks that follow one another in one place.
#include "scenario.h"

enum { THREADS = 128, MANY = 3000 };

// The store lies on a path from the barrier that only the loop's second round takes.
__global__ void rotate(int *out, bool barrier) {
    __shared__ int ring[THREADS];
    ring[threadIdx.x] = threadIdx.x;
    __syncthreads();
    int sum = 0;
    for (int round = 0; round < out[THREADS]; round++) {
        sum += ring[(threadIdx.x + 32) % THREADS]; // expect late_store: race
        if (round != 1) continue;
        if (barrier) __syncthreads();
        ring[threadIdx.x] = sum; // expect late_store: race
    }
    out[threadIdx.x] = sum;
}

BUG(late_store) { rotate<<<1, THREADS>>>(uploaded(std::vector<int>(THREADS + 1, 2)), fixed); }

__device__ __noinline__ void put(int *to, int value) {
    *to = value; // expect store_in_callee: race
}

__global__ void rotate_by_call(int *out, int shift) {
    __shared__ int ring[THREADS];
    ring[threadIdx.x] = threadIdx.x;
    __syncthreads();
    put(&ring[threadIdx.x], ring[(threadIdx.x + shift) % THREADS]); // expect store_in_callee: race
}

BUG(store_in_callee) { rotate_by_call<<<1, THREADS>>>(nullptr, fixed ? 0 : 32); }

__global__ void count_and_peek(int *out, int peeker) {
    __shared__ int bins[THREADS];
    bins[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&bins[threadIdx.x * 7 % THREADS], 1); // expect peek_among_atomics: race
    if (threadIdx.x == peeker) *out = bins[7];      // expect peek_among_atomics: race
}

BUG(peek_among_atomics) { count_and_peek<<<1, THREADS>>>(unwritten(1), fixed ? 1 : 100); }

__global__ void fold(int *out, int extra) {
    __shared__ int sums[2 * THREADS];
    for (int i = threadIdx.x; i < 2 * THREADS; i += THREADS) sums[i] = 1;
    __syncthreads();
    for (int half = THREADS; half > 0; half /= 2) {
        if (threadIdx.x < half + (half == 64 ? extra : 0))
            sums[threadIdx.x] += sums[threadIdx.x + half]; // expect one_too_many: race
        __syncthreads();
    }
    if (threadIdx.x == 0) *out = sums[0];
}

BUG(one_too_many) {
    int *out = unwritten(1);
    fold<<<1, THREADS>>>(out, !fixed);
    CHECK(!fixed || downloaded(out, 1)[0] == 2 * THREADS);
}

// Each warp counts in bins of its own.
__global__ void count_by_warp(int *out, int bins_apart, bool waits) {
    enum { BINS = 320 };
    __shared__ int bins[THREADS / 32 * BINS];
    int *own = bins + threadIdx.x / 32 * bins_apart, lane = threadIdx.x % 32, sum = 0;
    for (int i = lane; i < BINS; i += 32) own[i] = 0; // expect parts_overlap: race
    __syncwarp();
    atomicAdd(&own[lane * 37 % BINS], 1); // expect no_second_wait: race
    if (waits) __syncwarp();
    for (int i = lane; i < BINS; i += 32) sum += own[i]; // expect no_second_wait: race
    atomicAdd(out, sum);
}

BUG(parts_overlap) {
    int *out = filled(1);
    count_by_warp<<<1, THREADS>>>(out, fixed ? 320 : 319, true);
    CHECK(!fixed || downloaded(out, 1)[0] == THREADS);
}

BUG(no_second_wait) { count_by_warp<<<1, THREADS>>>(filled(1), 320, fixed); }

__global__ void number_blocks(int *out, int careless) {
    int block = blockIdx.y * gridDim.x + blockIdx.x;
    out[block - (block == careless)] = block; // expect late_block: race
}

// each: --threads=1
// each: --threads=2
// each: --plain-paths
BUG(late_block) {
    int *out = filled(MANY);
    number_blocks<<<dim3(MANY / 30, 30), 1>>>(out, fixed ? -1 : MANY - 700);
    std::vector<int> numbers = downloaded(out, MANY);
    for (int i = 0; fixed && i < MANY; i++) CHECK(numbers[i] == i);
}

// The last block reads what a row of others has stored.
__global__ void store_then_peek(double *out, int peeked) {
    out[blockIdx.x] = 1;                                      // expect peek_at_row: race "block 21"
    if (blockIdx.x == gridDim.x - 1) out[MANY] = out[peeked]; // expect peek_at_row: race
}

// each: --threads=1
// each: --plain-paths
BUG(peek_at_row) { store_then_peek<<<MANY, 1>>>(filled<double>(MANY + 1), fixed ? MANY : 21); }

// A block must find nothing of the one before it.
__global__ void pass_on(int *out, int idle) {
    __shared__ int word;
    if (threadIdx.x == 0 && blockIdx.x != idle) word = blockIdx.x;
    __syncthreads();
    if (word != blockIdx.x) *out = 1; // expect stale_shared: uninitialized "block 2500"
}

// each: --threads=1
BUG(stale_shared) {
    int *out = filled(1);
    pass_on<<<MANY, 1>>>(out, fixed ? -1 : 2500);
    CHECK(!fixed || downloaded(out, 1)[0] == 0);
}

__global__ void reread(int *out, const int *in) {
    out[0] = 1;
    out[1] = __ldg(in); // expect one_thread: aliasing
}

BUG(one_thread) {
    int *out = filled(3);
    reread<<<1, 1>>>(out, fixed ? out + 2 : out);
}

// The first round makes the kernel's loads quick, and the second must still be checked.
__global__ void read_tile(int *out, int written, int step, int shift) {
    __shared__ int tile[64];
    if (threadIdx.x < written) tile[threadIdx.x] = threadIdx.x;
    __syncthreads();
    int sum = 0;
#pragma unroll 1
    for (int round = 0; round < 2; round++) {
        const char *at = (const char *)&tile[threadIdx.x % 16 / 2] + round * (step * 4 + shift);
        // expect calm_overrun, calm_underrun: out-of-bounds
        // expect calm_unwritten: uninitialized
        // expect calm_misaligned: misaligned
        sum += *(const int *)at;
    }
    if (sum != threadIdx.x % 16 / 2 * 2 + step) *out = 1;
}

static void read_tile_with(int written, int step, int shift, bool fixed) {
    int *out = filled(1);
    read_tile<<<1, 64>>>(out, written, step, shift);
    CHECK(!fixed || first(out) == 0);
}

BUG(calm_overrun) { read_tile_with(64, fixed ? 56 : 57, 0, fixed); }
BUG(calm_underrun) { read_tile_with(64, fixed ? 0 : -1, 0, fixed); }
BUG(calm_unwritten) { read_tile_with(fixed ? 28 : 27, 20, 0, fixed); }
BUG(calm_misaligned) { read_tile_with(64, 3, fixed ? 0 : 2, fixed); }

// Block 0 reads the data and then sets a row of flags. Block 1 waits for one, and overwrites it.
__global__ void read_then_signal(int *data, volatile int *flags, int *out, int awaited) {
    __threadfence_block();
    if (blockIdx.x == 0) {
        out[threadIdx.x] = data[threadIdx.x]; // expect row_of_flags: race
        __syncthreads();
        flags[threadIdx.x] = 1;
        return;
    }
    while (!flags[awaited + threadIdx.x]) {
    }
    data[threadIdx.x] = 2; // expect row_of_flags: race
}

// each: --threads=1
// each: --plain-paths
BUG(row_of_flags) {
    std::vector<int> flags(64, 1);
    std::fill_n(flags.begin(), 32, 0);
    read_then_signal<<<2, 32>>>(filled(32), uploaded(flags), unwritten(32), fixed ? 0 : 32);
}
