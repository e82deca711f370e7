// Correct launches that must pass on the GPU alone, and batches with a fault in their middle.
#include "scenario.h"

constexpr int N = 256;

__global__ void add_one(int *data, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        data[i] += 1; // expect fault_in_batch: out-of-bounds // expect streams: stream-race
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

// What one twin writes is known, byte by byte, after its batch.
BUG(holes) {
    char *data = unwritten<char>(128);
    set_bytes<<<1, 64>>>(data, fixed ? 1 : 2);
    cudaDeviceSynchronize();
    count_set<<<1, 64>>>(data, filled(1, 0));
}
