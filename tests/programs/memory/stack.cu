// The stack of a thread. On an H200, 32 frames of 32 bytes fit in the default limit, a launch
// enlarges the stack for good, and a kernel with recursion gets room only for its own frame.
// also: -G
#include "scenario.h"

__device__ __noinline__ int descend(int *marks, int depth) {
    if (!depth) return 0;
    // expect deep: stack-overflow error
    // expect just_over: stack-overflow warning
    int below = descend(marks, depth - 1);
    marks[depth % 8] = below;
    return below + 1;
}

__global__ void recurse(int *marks, int depth) { descend(marks, depth); }

size_t stack_limit() {
    size_t limit;
    CHECK(cudaDeviceGetLimit(&limit, cudaLimitStackSize) == cudaSuccess);
    return limit;
}

// says: goes 201 calls deep
// says: cudaDeviceSetLimit(cudaLimitStackSize,
BUG(deep) {
    if (fixed) CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 8192) == cudaSuccess);
    recurse<<<2, 1>>>(filled(8), 0);
    recurse<<<1, 1>>>(filled(8), 200);
}

BUG(just_over) { recurse<<<1, 1>>>(filled(8), fixed ? 31 : 80); }

template <int WORDS> __device__ __noinline__ int table_sum(int index) {
    volatile int table[WORDS];
    for (int i = 0; i < WORDS; i++) table[i] = i;
    return table[index];
}

__global__ void large_frames(int *out) { *out = table_sum<2048>(*out) + table_sum<600>(*out); }

OK(driver_sizes_the_stack) {
    large_frames<<<1, 1>>>(filled(1));
    CHECK(stack_limit() >= 8192);
    recurse<<<1, 1>>>(filled(8), 200);
}

__global__ void beside_recursion(int *out) {
    *out = table_sum<1024>(*out); // expect large_callee: stack-overflow error
    descend(out, *out);
}

BUG(large_callee) {
    if (fixed) cudaDeviceSetLimit(cudaLimitStackSize, 8192);
    beside_recursion<<<1, 1>>>(filled(8));
}

struct Shape {
    __device__ virtual int trace(const Shape *next, int bounces) const = 0;
};

struct Mirror : Shape {
    __device__ __noinline__ int trace(const Shape *next, int bounces) const override {
        volatile int path[16];
        for (int i = 0; i < 16; i++) path[i] = bounces;
        if (!bounces) return 0;
        // expect by_pointer: stack-overflow
        return next->trace(this, bounces - 1) + path[bounces % 16];
    }
};

__global__ void bounce(int *out, int bounces) {
    Mirror mirror;
    *out = mirror.trace(&mirror, bounces);
}

BUG(by_pointer) { bounce<<<1, 1>>>(filled(1), fixed ? 5 : 50); }
