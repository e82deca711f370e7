// Accesses whose lanes fall in different lines, each of which many warps share.
// also: -G
#include "scenario.h"

#include <algorithm>
#include <cuda_fp16.h>
#include <numeric>
#include <random>

enum { COUNT = 4096, BINS = 256 };

static std::vector<int> shuffled() {
    std::vector<int> order(COUNT);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::mt19937(1));
    return order;
}

__global__ void permute(int *out, const int *order) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[order[i]] = i; // expect late_collision, near_collision: race
}

static void permute_with(int from, int to) {
    std::vector<int> order = shuffled();
    order[to] = order[from];
    permute<<<COUNT / 128, 128>>>(unwritten(COUNT), uploaded(order));
}

// each: --threads=1
// each: --threads=4
// each: --plain-paths
BUG(late_collision) { permute_with(fixed ? 4000 : 2000, 4000); }

// each: --threads=1
// each: --plain-paths
BUG(near_collision) { permute_with(fixed ? 3009 : 3001, 3009); }

__global__ void place(int *out, int *next, const int *keys, int careless) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, bin = keys[i] % BINS;
    int ticket = atomicAdd(&next[bin], 1); // expect read_among_tickets: race
    out[bin * (COUNT / BINS) + ticket] = keys[i];
    if (i == careless) out[COUNT] = next[(bin + 1) % BINS]; // expect read_among_tickets: race
}

// each: --threads=1
// each: --threads=4
// each: --plain-paths
BUG(read_among_tickets) {
    int *out = unwritten(COUNT + 1);
    place<<<COUNT / 128, 128>>>(out, filled(BINS), uploaded(shuffled()), fixed ? -1 : 3000);
    std::vector<int> placed = downloaded(out, COUNT);
    for (int i = 0; i < COUNT; i++) CHECK(placed[i] % BINS == i / (COUNT / BINS));
    std::sort(placed.begin(), placed.end());
    for (int i = 0; i < COUNT; i++) CHECK(placed[i] == i);
}

__global__ void rank_in_bins(int *ranks, const int *keys, bool barrier) {
    __shared__ int counts[BINS];
    counts[threadIdx.x] = 0; // expect shared_tickets: race
    if (barrier) __syncthreads();
    for (int i = threadIdx.x; i < COUNT; i += BINS)
        ranks[i] = atomicAdd(&counts[keys[i] % BINS], 1); // expect shared_tickets: race
}

// options: --checks=race
BUG(shared_tickets) {
    std::vector<int> keys = shuffled(), taken(BINS);
    int *ranks = unwritten(COUNT);
    rank_in_bins<<<1, BINS>>>(ranks, uploaded(keys), fixed);
    if (!fixed) return;
    std::vector<int> found = downloaded(ranks, COUNT);
    for (int i = 0; i < COUNT; i++) taken[keys[i] % BINS] |= 1 << found[i];
    for (int bits : taken) CHECK(bits == (1 << COUNT / BINS) - 1);
}

struct Body {
    float position[3];
    short charge;
    char flags[2];
    double mass;
};

// Each lane has a struct of its own, until one thread looks at another's.
__global__ void advance(Body *bodies, int nosy, int other, bool barrier) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    Body &body = bodies[i];
    for (int axis = 0; axis < 3; axis++) body.position[axis] += axis;
    body.charge += i % 100;
    body.flags[1] = 1; // expect neighbour_in_warp, body_of_earlier_block, body_of_later_block: race
    body.mass *= 2;
    if (barrier) __syncthreads();
    if (i == nosy)
        body.flags[0] =
            bodies[other].flags
                [1]; // expect neighbour_in_warp, body_of_earlier_block, body_of_later_block: race
}

static void advance_with(int nosy, int other, bool barrier) {
    std::vector<Body> bodies(COUNT + 1, Body{{1, 1, 1}, 1, {0, 0}, 1});
    Body *on_device = uploaded(bodies);
    advance<<<COUNT / 128, 128>>>(on_device + 1, nosy, other, barrier);
    bodies = downloaded(on_device, COUNT + 1);
    for (int i = 0; i < COUNT; i++) {
        const Body &body = bodies[i + 1];
        CHECK(body.position[2] == 3 && body.charge == 1 + i % 100 && body.mass == 2);
    }
}

BUG(neighbour_in_warp) { advance_with(300, 301, fixed); }
BUG(body_of_earlier_block) { advance_with(3000, fixed ? 2999 : 1000, true); }

// each: --threads=1
// each: --threads=4
// each: --plain-paths
BUG(body_of_later_block) { advance_with(1000, fixed ? 1001 : 3000, true); }

// Rows that do not begin on a line, so that neighbouring lanes and warps share lines.
__global__ void sum_rows(int *table, int width, int steps) {
    int *row = table + (blockIdx.x * blockDim.x + threadIdx.x) * width, sum = 0;
    for (int x = 0; x < steps; x++) row[x] = sum += row[x]; // expect row_too_long: race
}

// each: --threads=1
// each: --threads=4
// each: --plain-paths
BUG(row_too_long) {
    enum { ROWS = 256, WIDTH = 75 };
    int *table = uploaded(std::vector<int>(ROWS * WIDTH + 2, 1));
    sum_rows<<<ROWS / 64, 64>>>(table + 1, WIDTH, fixed ? WIDTH : WIDTH + 1);
    std::vector<int> sums = downloaded(table + 1, ROWS * WIDTH);
    for (int i = 0; fixed && i < ROWS * WIDTH; i++) CHECK(sums[i] == i % WIDTH + 1);
}

// Many threads read each word of the first half before the last thread writes one.
__global__ void gather(int *buffer, const int *order, int last_at) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int value = buffer[order[i] % BINS];                     // expect store_among_gathers: race
    buffer[i == COUNT - 1 ? last_at : BINS + i] = value + 1; // expect store_among_gathers: race
}

// each: --threads=1
// each: --threads=4
// each: --plain-paths
BUG(store_among_gathers) {
    gather<<<COUNT / 128, 128>>>(filled(BINS + COUNT), uploaded(shuffled()),
                                 fixed ? BINS + COUNT - 1 : 7);
}

__global__ void weigh(double *sums, __half *counts, const int *keys, int nosy) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, bin = keys[i] % 16;
    atomicAdd(&sums[bin], 0.5);
    atomicAdd(&counts[bin], __float2half(0.25f));      // expect read_among_halves: race
    if (i == nosy) sums[16] = __half2float(counts[3]); // expect read_among_halves: race
}

// each: --threads=1
// each: --threads=4
// each: --plain-paths
BUG(read_among_halves) {
    double *sums = uploaded(std::vector<double>(17));
    __half *counts = uploaded(std::vector<__half>(16, __float2half(0)));
    weigh<<<COUNT / 128, 128>>>(sums, counts, uploaded(shuffled()), fixed ? -1 : COUNT - 1);
    for (double sum : downloaded(sums, 16)) CHECK(sum == COUNT / 32);
    for (__half count : downloaded(counts, 16)) CHECK(__half2float(count) == COUNT / 64);
}

// The store comes when the first atomic has long since stood for both. The second races with it
// too.
__global__ void count_twice(int *bins, const int *keys, int careless) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, bin = keys[i % COUNT] % 8;
    atomicAdd(&bins[bin], 1);                // expect store_among_settled: race
    if (i == careless) bins[5] = 0;          // expect store_among_settled: race
    if (i > COUNT) atomicMax(&bins[bin], 1); // expect store_among_settled: race
}

// each: --threads=1
// each: --plain-paths
BUG(store_among_settled) {
    int *bins = filled(8);
    count_twice<<<4 * COUNT / 128, 128>>>(bins, uploaded(shuffled()), fixed ? -1 : 2 * COUNT);
    for (int count : downloaded(bins, 8)) CHECK(!fixed || count == COUNT / 2);
}

__device__ __noinline__ int neighbour(const int *from, int i) {
    return from[(i + 1) % COUNT]; // expect store_in_a_call: race
}

__device__ __noinline__ void put(int *to, int i, int value) {
    to[i] = value; // expect store_in_a_call: race
}

__device__ __noinline__ void pass_on(const int *from, int *to, int i) {
    put(to, i, neighbour(from, i));
}

__global__ void rotate(const int *from, int *to) {
    pass_on(from, to, blockIdx.x * blockDim.x + threadIdx.x);
}

// A call that only reads leaves the kernel's inputs unchecked for races. One that stores must not.
BUG(store_in_a_call) {
    int *values = uploaded(shuffled());
    rotate<<<COUNT / 128, 128>>>(values, fixed ? unwritten(COUNT) : values);
}

// Every block stores the same values to the same structs, and to scattered bytes.
__global__ void agree(Body *bodies, char *seen, const int *order, bool alike) {
    for (int i = threadIdx.x; i < COUNT; i += blockDim.x) {
        bodies[i].position[1] = alike ? i : blockIdx.x; // expect values_differ: race
        bodies[i].mass = 2;
        seen[order[(i + 64 * blockIdx.x) % COUNT]] = 1;
    }
}

// each: --threads=1
// each: --threads=4
// each: --plain-paths
BUG(values_differ) {
    agree<<<16, 128>>>(unwritten<Body>(COUNT), unwritten<char>(COUNT), uploaded(shuffled()), fixed);
}
