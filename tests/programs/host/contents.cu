// Unwritten pinned and managed memory, and the host's overruns of it.
// also: -G
#include "scenario.h"

template <class T = int> T *managed(size_t count) {
    T *data;
    CHECK(cudaMallocManaged(&data, count * sizeof(T)) == cudaSuccess);
    return data;
}

static int *pinned(size_t count) {
    int *data;
    CHECK(cudaMallocHost(&data, count * sizeof(int)) == cudaSuccess);
    return data;
}

__global__ void count_odd(const int *in, size_t count, int *total) {
    for (size_t i = threadIdx.x; i < count; i += blockDim.x)
        // expect last_element, large_buffer, uploaded_from_pinned: uninitialized
        if (in[i] % 2) atomicAdd(total, 1);
}

// each: --threads=1
// each: --plain-paths
BUG(last_element) {
    int *in = managed(5000);
    for (int i = 0; i < (fixed ? 5000 : 4999); i++) in[i] = 0;
    count_odd<<<1, 128>>>(in, 5000, filled(1));
}

BUG(large_buffer) {
    size_t count = 16 << 20;
    int *in = managed(count);
    memset(in, 0, fixed ? count * sizeof(int) : count);
    count_odd<<<1, 128>>>(in + count - 1000, 1000, filled(1));
}

BUG(uploaded_from_pinned) {
    int *staging = pinned(256), *in = unwritten(256);
    memset(staging, 0, fixed ? 1024 : 256);
    cudaMemcpy(in, staging, 1024, cudaMemcpyHostToDevice);
    count_odd<<<1, 128>>>(in, 256, filled(1));
}

__global__ void add(float *sum) { atomicAdd(sum, 1.0f); } // expect never_cleared: uninitialized

BUG(never_cleared) {
    float *sum = managed<float>(1);
    if (fixed) cudaMemset(sum, 0, sizeof *sum);
    add<<<1, 32>>>(sum);
    cudaDeviceSynchronize();
}

OK(bandwidth_test) {
    int *from = pinned(1 << 16), *to = pinned(1 << 16), *device = unwritten(1 << 16);
    cudaMemcpy(device, from, 4 << 16, cudaMemcpyHostToDevice);
    cudaMemcpy(to, device, 4 << 16, cudaMemcpyDeviceToHost);
}

struct Padded {
    double weight;
    unsigned char kind;
};

__global__ void weigh(const Padded *in, Padded *out, int *total) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i];
    if (in[i].kind % 2) atomicAdd(total, 1);
}

// Some of these bytes equal the pattern that they replace.
OK(lone_bytes_and_padding) {
    Padded *in = managed<Padded>(1024), *out = managed<Padded>(1024);
    int *total = filled(1);
    for (int i = 0; i < 1024; i++) in[i].weight = i, in[i].kind = i;
    weigh<<<4, 256>>>(in, out, total);
    CHECK(first(total) == 512);
    for (Padded each : std::vector<Padded>(out, out + 1024))
        CHECK(each.kind == int(each.weight) % 256);
}

__global__ void move(int *to, const int *from) {
    to[threadIdx.x] = from[threadIdx.x]; // expect stored_by_a_kernel: uninitialized warning
}

BUG(stored_by_a_kernel) {
    int *in = unwritten(256), *out = pinned(256);
    cudaMemset(in, 0, 512);
    move<<<1, 256>>>(out, in);
    cudaDeviceSynchronize();
    volatile int value = out[fixed ? 127 : 200]; // expect stored_by_a_kernel: uninitialized
}

OK(replaced_by_the_host) {
    int *out = managed(256);
    move<<<1, 256>>>(out, unwritten(256));
    cudaDeviceSynchronize();
    memset(out, 0, 1024);
    count_odd<<<1, 128>>>(out, 256, filled(1));
    CHECK(out[9] == 0);
}

__global__ void ones(int *out, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) out[i] = 1;
}

BUG(result_never_written) {
    int *out = managed(1000), sum = 0;
    ones<<<fixed ? 4 : 3, 256>>>(out, 1000);
    cudaDeviceSynchronize();
    // expect result_never_written: uninitialized error
    for (int i = 0; i < 1000; i++) sum += out[i];
}

BUG(short_grid_copied_out) {
    int *out = managed(5000);
    ones<<<fixed ? 20 : 10, 256>>>(out, 5000);
    cudaDeviceSynchronize();
    std::vector<int> copy(out, out + 5000); // expect short_grid_copied_out: uninitialized
}

OK(part_of_a_buffer_is_used) {
    int *out = managed(100000), sum = 0;
    ones<<<4, 256>>>(out, 1000);
    cudaDeviceSynchronize();
    for (int i = 0; i < 1000; i++) sum += out[i];
    CHECK(std::vector<int>(out, out + 100000)[999] == 1 && sum == 1000);
}

// says: bytes 40 to 43
BUG(overrun_found_later) {
    int *data = pinned(10);
    for (int i = 0; i < 10 + !fixed; i++) data[i] = i;
    cudaFreeHost(data); // expect overrun_found_later: out-of-bounds
}

BUG(overrun_in_the_act) {
    int *data = managed(100);
    ones<<<1, 32>>>(data, 32);
    data[fixed ? 99 : 100] = 1; // expect overrun_in_the_act: out-of-bounds
}
