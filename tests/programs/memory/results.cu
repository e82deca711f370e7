// Unwritten bytes that are copied to the host: an error if the cause shows, a warning if a kernel
// stored them, and otherwise a note.
// also: -G
#include "scenario.h"

template <class T> void fetch(const T *device, size_t count) {
    std::vector<T> host(count);
    // clang-format off
    cudaMemcpy(host.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost); // expect short_in_x, short_in_y, short_in_z, one_short, short_of_border, one_block, capped_grid, elements_for_bytes, no_block_index: uninitialized error // expect no_bounds_test, wrong_buffer: uninitialized warning // expect compaction, nothing_kept, part_of_capacity: uninitialized note
    // clang-format on
}

struct Box {
    int width, height, depth;
};

__device__ int at(Box box, int x, int y, int z) { return (z * box.height + y) * box.width + x; }

__global__ void paint(short *out, Box box, int border) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x >= box.width || y < border || y >= box.height || z >= box.depth) return;
    out[at(box, x, y, z)] = 1;
}

static void painted(Box box, dim3 grid, int border = 0) {
    size_t count = box.width * box.height * box.depth;
    short *out = unwritten<short>(count);
    paint<<<grid, dim3(8, 4, 2)>>>(out, box, border);
    fetch(out, count);
}

// says: one more block in x
BUG(short_in_x) { painted({35, 16, 2}, dim3(4 + fixed, 4, 1)); }
// says: one more block in y
BUG(short_in_y) { painted({32, 18, 4}, dim3(4, 4 + fixed, 2)); }
// says: one more block in z
BUG(short_in_z) { painted({32, 16, 5}, dim3(4, 4, 2 + fixed)); }
BUG(short_of_border) { painted({35, 16, 2}, dim3(4 + fixed, 4, 1), 1); }

// says: one more block in x
BUG(short_in_managed_memory) {
    short *out;
    int sum = 0;
    CHECK(cudaMallocManaged(&out, 42 * 16 * 2 * sizeof(short)) == cudaSuccess);
    paint<<<dim3(5 + fixed, 4, 1), dim3(8, 4, 2)>>>(out, {42, 16, 2}, 0);
    cudaDeviceSynchronize();
    for (int i = 0; i < 42 * 16 * 2; i++)
        sum += ((volatile short *)out)[i]; // expect short_in_managed_memory: uninitialized error
}

__global__ void iterate(float *out, const float *in, size_t n) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float x = in[i];
    while (x < 100) x = x * 2 + 1;
    out[i] = x;
}

static void iterated(int blocks, size_t n, size_t capacity) {
    float *out = unwritten<float>(capacity);
    iterate<<<blocks, 64>>>(out, filled<float>(capacity), n);
    fetch(out, capacity);
}

// says: rounded down
BUG(one_short) { iterated(2 + fixed, 129, 129); }
// says: room for 16 blocks, and the launch has 4
BUG(capped_grid) { iterated(fixed ? 16 : 4, 1000, 1000); }
OK(part_of_capacity) { iterated(2, 128, 150); }

__global__ void by_thread(int *out, int n) {
    if (threadIdx.x < n) out[threadIdx.x] = 7;
}

// says: room for 100 threads
BUG(one_block) {
    int *out = unwritten(100);
    by_thread<<<1, fixed ? 128 : 64>>>(out, 100);
    fetch(out, 100);
}

// says: Add blockIdx.x * blockDim.x
BUG(no_block_index) {
    int *out = unwritten(128);
    by_thread<<<fixed ? 1 : 4, fixed ? 128 : 32>>>(out, 128);
    fetch(out, 128);
}

__global__ void unguarded(int *out) { out[blockIdx.x * blockDim.x + threadIdx.x] = 1; }

BUG(no_bounds_test) {
    int *out = unwritten(100);
    unguarded<<<fixed ? 2 : 100 / 32, fixed ? 50 : 32>>>(out);
    fetch(out, 100);
}

// never says: rounded down
OK(part_in_chunks) {
    int *out = unwritten(1024);
    unguarded<<<5, 64>>>(out);
    for (int at = 0; at < 1024; at += 32) downloaded(out + at, 32);
    downloaded(out + 300, 30);
}

__global__ void stage(int *out, int from, int n) {
    int i = from + blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = i;
}

OK(filled_in_stages) {
    int *out = unwritten(500);
    for (int from = 0; from < 500; from += 128) {
        stage<<<2, 64>>>(out, from, 500);
        downloaded(out + from, std::min(200, 500 - from));
    }
}

BUG(last_stage_missing) {
    int *out = unwritten(500);
    for (int from = 0; from < (fixed ? 500 : 384); from += 128) {
        stage<<<2, 64>>>(out, from, 500);
        std::vector<int> host(500);
        // expect last_stage_missing: uninitialized error
        cudaMemcpy(host.data(), out, 2000, cudaMemcpyDeviceToHost);
    }
}

// says: size in bytes
BUG(elements_for_bytes) {
    int *out = unwritten(100);
    cudaMemset(out, 0, fixed ? 400 : 100);
    fetch(out, 100);
}

__global__ void keep(const int *in, int *out, int *count, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        if (in[i] % 5 == 0) out[count ? atomicAdd(count, 1) : i] = i;
}

OK(compaction) {
    int *out = unwritten(1000);
    keep<<<2, 64>>>(counting(1000), out, filled(1), 1000);
    fetch(out, 1000);
}

OK(nothing_kept) {
    int *out = unwritten(100);
    keep<<<2, 64>>>(filled(100, 1), out, filled(1), 100);
    fetch(out, 100);
}

BUG(wrong_buffer) {
    int *out = unwritten(64), *spare = unwritten(64);
    by_thread<<<1, 64>>>(out, 64);
    fetch(fixed ? out : spare, 64);
}

OK(sparse_results) {
    int *out = unwritten(1000);
    keep<<<2, 64>>>(counting(1000), out, nullptr, 1000);
    fetch(out, 1000);
}

__global__ void shift(float *out, int loaded) {
    __shared__ float tile[66];
    for (int i = threadIdx.x; i < loaded; i += 64) tile[i] = i;
    __syncthreads();
    float value = tile[threadIdx.x + 1]; // expect one_element, halo: uninitialized warning
    out[blockIdx.x * 64 + threadIdx.x] = value;
}

static void shifted(int blocks, int loaded) {
    float *out = unwritten<float>(blocks * 64);
    shift<<<blocks, 64>>>(out, loaded);
    fetch(out, blocks * 64);
}

BUG(one_element) { shifted(1, fixed ? 65 : 64); }
BUG(halo) { shifted(8, fixed ? 65 : 64); }

struct Record {
    int id;
    double values[20];
    char tag;
};

__global__ void make(Record *out) {
    out[threadIdx.x].id = out[threadIdx.x].tag = 1;
    for (double &value : out[threadIdx.x].values) value = 2;
}
__global__ void move(const Record *in, Record *out) { out[threadIdx.x] = in[threadIdx.x]; }

// never says: uninitialized
OK(padding_of_large_structs) {
    for (int count : {1, 2, 8}) {
        Record *a = unwritten<Record>(count), *b = unwritten<Record>(count);
        make<<<1, count>>>(a);
        move<<<1, count>>>(a, b);
        fetch(b, count);
    }
}
