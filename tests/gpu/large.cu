// Launches so large that the CPU judges only their suspect blocks.
#include "scenario.h"

constexpr int BLOCKS = 256, N = 256, ALL = BLOCKS * N, MIDDLE = 77;

__global__ void mirror(int *out, bool orders) {
    __shared__ int tile[N];
    tile[threadIdx.x] = blockIdx.x; // expect missing_barrier: race
    if (orders || blockIdx.x != MIDDLE) __syncthreads();
    out[blockIdx.x * N + threadIdx.x] = tile[N - 1 - threadIdx.x];
}

// never says: slow-check
BUG(missing_barrier) {
    int *out = unwritten(ALL);
    mirror<<<BLOCKS, N>>>(out, fixed);
    CHECK(first(out + ALL - 1) == BLOCKS - 1);
}

__global__ void count_up(int *data, int from, int to) {
    int i = blockIdx.x * N + threadIdx.x;
    if (i == from) i = to;
    data[i]++; // expect far_rival: race // expect repeated_overrun: out-of-bounds
}

// never says: slow-check
BUG(far_rival) {
    int *data = filled(ALL, 0);
    count_up<<<BLOCKS, N>>>(data, fixed ? -1 : MIDDLE * N, 200 * N + 3);
    CHECK(first(data + ALL - 1) == 1);
}

// Only the first launch goes to the CPU, and each takes effect once.
// says: 2 launches passed on the GPU alone
BUG(repeated_overrun) {
    int *data = filled(ALL, 0);
    for (int i = 0; i < 3; i++) count_up<<<BLOCKS, N>>>(data, fixed ? -1 : MIDDLE * N, ALL);
    CHECK(first(data) == 3 && first(data + MIDDLE * N + 1) == 3);
}

__global__ void two_reads(const int *a, const int *b, int *out) {
    int i = blockIdx.x * N + threadIdx.x;
    out[i] = a[i];  // expect second_fault: out-of-bounds
    out[i] += b[i]; // expect second_fault: out-of-bounds
}

// A fault that is known does not hide one on another line.
BUG(second_fault) {
    int *whole = filled(ALL, 1), *lacking = filled(ALL - !fixed, 1), *out = unwritten(ALL);
    two_reads<<<BLOCKS, N>>>(lacking, whole, out);
    two_reads<<<BLOCKS, N>>>(lacking, lacking, out);
}

__global__ void talk(int *data) {
    if (++data[blockIdx.x * N + threadIdx.x] == MIDDLE * N) printf("thread %d\n", threadIdx.x);
}

OK(prints_once) {
    int *data = counting(ALL);
    talk<<<BLOCKS, N>>>(data);
    talk<<<BLOCKS, N>>>(data);
    CHECK(first(data + 5) == 7);
}

__global__ void find(const int *data, int *found) {
    if (data[blockIdx.x * N + threadIdx.x] % 1000 == 0) *found = 1;
}

// never says: slow-check
OK(same_value) {
    int *data = counting(ALL), *found = filled(1, 0);
    for (int i = 0; i < 3; i++) find<<<BLOCKS, N>>>(data, found);
    CHECK(first(found) == 1);
}

__global__ void find_if_wanted(const int *data, int *flags) {
    if (flags[1] && data[blockIdx.x * N + threadIdx.x] % 1000 == 0) flags[0] = 1;
}

// The buffer is read too, so the GPU cannot compare the values.
// says: They were right in one launch, and in later ones are checked in a few blocks only
OK(cpu_same_value_beside_reads) {
    int *data = counting(ALL), *flags = counting(2);
    for (int i = 0; i < 3; i++) find_if_wanted<<<BLOCKS, N>>>(data, flags);
    CHECK(first(flags) == 1);
}

template <class T> __global__ void scatter(const int *places, const T *values, T *out) {
    int i = blockIdx.x * N + threadIdx.x;
    out[places[i]] = values[i]; // expect values_part_later, wide_values_part_later: race
}

// Two items go to one place. Their values agree at first.
template <class T> static void scatter_twice(T later) {
    int *places = counting(ALL), twin = 200 * N;
    T *values = filled<T>(ALL, 1), *out = filled<T>(ALL, 0);
    cudaMemcpy(places + MIDDLE * N, &twin, sizeof twin, cudaMemcpyHostToDevice);
    for (int i = 0; i < 2; i++) scatter<<<BLOCKS, N>>>(places, values, out);
    cudaMemcpy(values + twin, &later, sizeof later, cudaMemcpyHostToDevice);
    scatter<<<BLOCKS, N>>>(places, values, out);
}

BUG(values_part_later) { scatter_twice<short>(fixed ? 1 : 257); }
BUG(wide_values_part_later) { scatter_twice<double>(fixed ? 1 : 2); }

__global__ void shift_along(const int *__restrict__ in, int *__restrict__ out) {
    int i = blockIdx.x * N + threadIdx.x;
    out[i] = in[i]; // expect two_parts_of_one_buffer: race|aliasing
}

BUG(two_parts_of_one_buffer) {
    int *data = counting(2 * ALL);
    shift_along<<<BLOCKS, N>>>(data, data + ALL - !fixed);
    CHECK(!fixed || first(data + ALL + 9) == 9);
}
