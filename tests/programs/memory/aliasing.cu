// The read-only path on data that is written, and extern shared arrays that overlap.
#include "scenario.h"

__global__ void rotate(int *data, int *out, bool cached) {
    data[threadIdx.x] = threadIdx.x; // expect stale_after_barrier: aliasing error
    __syncthreads();
    const int *from = data + (threadIdx.x + 1) % 64;
    out[threadIdx.x] = cached ? __ldg(from) : *(volatile const int *)from;
}

// says: may get the old value
BUG(stale_after_barrier) { rotate<<<1, 64>>>(filled(64), unwritten(64), !fixed); }

__global__ void smear(const int *__restrict__ in, int *__restrict__ out, int rows) {
#pragma unroll 1
    for (int row = 1; row < rows; row++)
        out[row * 32 + threadIdx.x] = in[row * 32 - 32 + threadIdx.x]; // expect own_write: aliasing
}

BUG(own_write) {
    int *in = counting(128);
    smear<<<1, 32>>>(in, fixed ? filled(128) : in, 4);
}

__global__ void two_results(const int *__restrict__ in, int *__restrict__ a, int *__restrict__ b) {
    a[threadIdx.x] = in[threadIdx.x] * 3; // expect read_moved_up: aliasing warning
    b[threadIdx.x] = in[threadIdx.x] + 1; // expect read_moved_up: aliasing warning
}

BUG(read_moved_up) {
    int *in = counting(32);
    two_results<<<1, 32>>>(in, fixed ? filled(32) : in, filled(32));
}

__global__ void by_pivot(const float *__restrict__ in, float *__restrict__ out, int n) {
    for (int i = 0; i < n; i++) // the load of in[0] is moved here
        out[i] = in[i] * in[0]; // expect read_left_loop: aliasing warning
}

BUG(read_left_loop) {
    float *in = filled(9, 2.0f);
    by_pivot<<<1, 1>>>(in, fixed ? filled<float>(9) : in, 9);
}

__global__ void named(const int *__restrict__ in, int *__restrict__ a, int *__restrict__ b) {
    int value = in[threadIdx.x]; // expect elementwise: aliasing note
    a[threadIdx.x] = value * 3;
    b[threadIdx.x] = value + 1;
}

OK(elementwise) {
    int *in = counting(32);
    named<<<1, 32>>>(in, in, filled(32));
}

__global__ void differences(const int *__restrict__ in, int *__restrict__ out, int n) {
    for (int i = 0; i + 1 < n; i++) out[i] = in[i + 1] - in[i];
}

OK(reads_ahead_of_writes) {
    int *in = counting(24);
    differences<<<1, 1>>>(in, in, 24);
    CHECK(downloaded(in, 24)[22] == 1);
}

// never says: aliasing
OK(halves_of_one_buffer) {
    int *all = counting(48);
    two_results<<<1, 16>>>(all, all + 16, all + 32);
}

extern __shared__ float weights[];
extern __shared__ short labels[];

__global__ void classify(float *out, int skip) {
    weights[threadIdx.x] = 0.5f;
    __syncthreads();
    labels[skip + threadIdx.x] = 2; // expect extern_arrays: aliasing error
    __syncthreads();
    out[blockIdx.x * 32 + threadIdx.x] =
        weights[31 - threadIdx.x] * labels[skip + 31 - threadIdx.x];
}

// says: weights and labels overwrite each other
BUG(extern_arrays) { classify<<<3, 32, 192>>>(unwritten<float>(96), fixed ? 64 : 0); }

__global__ void in_phases(float *out) {
    for (int round = 0; round < 2; round++) {
        weights[threadIdx.x] = round;
        __syncthreads();
        out[threadIdx.x] += weights[31 - threadIdx.x];
        __syncthreads();
        labels[threadIdx.x] = 3;
        __syncthreads();
        out[threadIdx.x] += labels[31 - threadIdx.x];
        __syncthreads();
    }
}

OK(extern_arrays_in_turn) { in_phases<<<1, 32, 128>>>(filled<float>(32)); }

__device__ void fold() {
    extern __shared__ float terms[];
    for (int step = 16; step; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step) terms[threadIdx.x] += terms[threadIdx.x + step];
    }
    __syncthreads();
}

__global__ void total(float *out) {
    weights[threadIdx.x] = 1;
    fold();
    out[threadIdx.x] = weights[0];
}

OK(two_names_for_one_array) { total<<<1, 32, 128>>>(unwritten<float>(32)); }
