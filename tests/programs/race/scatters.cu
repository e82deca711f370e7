// Accesses whose lanes fall in different lines, each of which many warps share.
// also: -G
#include "scenario.h"

#include <algorithm>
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
