// Blocks from alloca have bounds, a lifetime and a limit.
// also: -G
#include "scenario.h"

__device__ __noinline__ int sum(const int *values, int count) {
    int total = 0;
    // expect overrun: out-of-bounds // expect unwritten_block: uninitialized
    for (int i = 0; i < count; i++) total += values[i];
    return total;
}

// Each thread has blocks of other sizes, and the first lies just before the second.
__global__ void two_blocks(int *out, int written, int read) {
    int n = threadIdx.x + 1;
    int *low = (int *)alloca(n * sizeof(int));
    int *high =
        (int *)alloca(n * sizeof(int)); // expect too_large: stack-overflow "cudaLimitStackSize"
    for (int i = 0; i < n; i++) high[i] = 1;
    for (int i = 0; i < n + written; i++) low[i] = i;
    if (sum(low, n + read) + sum(high, n) == n * (n + 1) / 2) out[threadIdx.x] = 1;
}

static void run(int threads, int written, int read, bool fixed) {
    int *out = filled(threads);
    two_blocks<<<1, threads>>>(out, written, read);
    CHECK(!fixed || downloaded(out, threads) == std::vector<int>(threads, 1));
}

BUG(overrun) { run(40, 0, fixed ? 0 : 1, fixed); }
BUG(unwritten_block) { run(40, fixed ? 0 : -1, 0, fixed); }

BUG(too_large) {
    if (fixed) cudaDeviceSetLimit(cudaLimitStackSize, 4096);
    run(200, 0, 0, fixed);
}

__device__ __forceinline__ int triangle(int n) {
    int *values = (int *)alloca(n * sizeof(int));
    for (int i = 0; i < n; i++) values[i] = i;
    return sum(values, n);
}

__device__ __noinline__ int nested(int depth) {
    int *own = (int *)alloca(depth * sizeof(int));
    for (int i = 0; i < depth; i++) own[i] = depth;
    return (depth > 1 ? nested(depth - 1) : 0) + sum(own, depth);
}

__global__ void many(int *out, int rounds) {
    for (int i = 0; i < rounds; i++) *out += triangle(5 + i % 2);
    *out += nested(3);
}

// Each round gives its block back.
OK(in_loops_and_calls) {
    int *out = filled(1);
    many<<<1, 1>>>(out, 200);
    CHECK(first(out) == 100 * (10 + 15) + 14);
}
