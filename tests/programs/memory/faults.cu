// Bad pointers, copies and frees, and the causes that the numbers show.
// also: -G
#include "scenario.h"

__global__ void store(int *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    // clang-format off
    if (i < n) out[i] = i; // expect elements_for_bytes, last_thread, last_of_few, null_pointer, failed_allocation, many_bad_accesses: out-of-bounds // expect stack_pointer, heap_pointer, unregistered: host-pointer // expect misaligned: misaligned // expect after_reset: use-after-free
    // clang-format on
}

// says: count of elements
BUG(elements_for_bytes) {
    int *out;
    cudaMalloc(&out, fixed ? 256 * sizeof(int) : 256); // expect elements_for_bytes: out-of-bounds
    store<<<1, 256>>>(out, 256);
}

// says: out[100]
BUG(last_thread) { store<<<1, 128>>>(unwritten(100), fixed ? 100 : 101); }

// The buffer has as many bytes as the block has threads, by chance.
// never says: count of elements
BUG(last_of_few) { store<<<1, 32>>>(unwritten(8), fixed ? 8 : 9); }

// says: null
BUG(null_pointer) { store<<<1, 1>>>(fixed ? unwritten(1) : nullptr, 1); }

// says: cudaMalloc
BUG(failed_allocation) {
    int *out = nullptr;
    if (cudaMalloc(&out, size_t(100) << 30) == cudaErrorMemoryAllocation && fixed) return;
    store<<<1, 1>>>(out, 1);
}

// says: 1 error
BUG(many_bad_accesses) { store<<<4096, 256>>>(unwritten(fixed ? 1 << 20 : 8), 1 << 20); }

BUG(stack_pointer) {
    int values[4];
    store<<<1, 4>>>(fixed ? unwritten(4) : values, 4);
    cudaDeviceSynchronize();
}

BUG(heap_pointer) { store<<<1, 4>>>(fixed ? unwritten(4) : new int[4], 4); }

BUG(unregistered) {
    int *values = new int[4];
    cudaHostRegister(values, 16, 0);
    if (!fixed) cudaHostUnregister(values);
    store<<<1, 4>>>(values, 4);
    cudaDeviceSynchronize();
    CHECK(!fixed || values[3] == 3);
}

BUG(misaligned) { store<<<1, 4>>>((int *)(unwritten<char>(64) + (fixed ? 4 : 2)), 4); }

BUG(after_reset) {
    int *out = unwritten(4);
    if (!fixed) cudaDeviceReset();
    store<<<1, 4>>>(out, 4);
}

__global__ void store_row(char *out, int row, int width, bool wide) {
    if (wide)
        out[size_t(row) * width] = 1;
    else
        out[row * width] = 1; // expect wrapped_index: out-of-bounds
}

// says: does not fit an int
BUG(wrapped_index) { store_row<<<1, 1>>>(unwritten<char>(size_t(3) << 30), 40000, 60000, fixed); }

__global__ void stage(int *out) {
    extern __shared__ int tile[];
    tile[threadIdx.x] = 1; // expect dynamic_too_small, dynamic_forgotten: out-of-bounds
    __syncthreads();
    if (out) *out = tile[0];
}

// says: count of elements
BUG(dynamic_too_small) { stage<<<1, 64, fixed ? 256 : 64>>>(nullptr); }
// says: <<<blocks, threads, bytes>>>
BUG(dynamic_forgotten) { stage<<<1, 64, fixed ? 256 : 0>>>(nullptr); }

BUG(host_reads_device) {
    int *values = filled(4, 7);
    CHECK((fixed ? first(values) : values[0]) == 7); // expect host_reads_device: device-pointer
}

BUG(host_memcpy_to_device) {
    int *values = unwritten(1000), source[1000] = {};
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    if (!fixed) copy(values, source, sizeof source); // expect host_memcpy_to_device: device-pointer
}

BUG(host_reads_freed_pinned) {
    int *values;
    cudaMallocHost(&values, 16);
    values[0] = 7;
    if (!fixed) cudaFreeHost(values);
    CHECK(*(volatile int *)values == 7); // expect host_reads_freed_pinned: use-after-free
}

BUG(copy_too_long) {
    char host[64] = {}, *device = unwritten<char>(fixed ? 64 : 63);
    cudaMemcpy(device, host, 64, cudaMemcpyHostToDevice); // expect copy_too_long: out-of-bounds
}

BUG(memset_too_long) {
    cudaMemset(unwritten(16) + 1, 0, fixed ? 60 : 64); // expect memset_too_long: out-of-bounds
}

__constant__ int table[4];

BUG(symbol_too_long) {
    int host[5] = {};
    cudaMemcpyToSymbol(table, host, fixed ? 16 : 20); // expect symbol_too_long: out-of-bounds
}

BUG(pitched_too_tall) {
    char *device;
    size_t pitch;
    cudaMallocPitch(&device, &pitch, 100, 4);
    cudaMemset2D(device, pitch, 0, 100, fixed ? 4 : 5); // expect pitched_too_tall: out-of-bounds
}

BUG(copy_from_freed) {
    int *device = filled(4), host[4];
    if (!fixed) cudaFree(device);                         // expect copy_from_freed: use-after-free
    cudaMemcpy(host, device, 16, cudaMemcpyDeviceToHost); // expect copy_from_freed: use-after-free
}

BUG(double_free) {
    int *device = unwritten(4);
    cudaFree(device);                   // expect double_free: invalid-free
    cudaFree(fixed ? nullptr : device); // expect double_free: invalid-free
}

BUG(free_inside) { cudaFree(unwritten(4) + !fixed); } // expect free_inside: invalid-free

BUG(free_host_memory) {
    cudaFree(fixed ? unwritten(4) : malloc(16)); // expect free_host_memory: invalid-free
}

__global__ void free_in_kernel(int offset, bool again) {
    char *block = (char *)malloc(16);
    free(block + offset);   // expect heap_free_inside: invalid-free
    if (again) free(block); // expect heap_double_free: invalid-free
}

BUG(heap_free_inside) { free_in_kernel<<<1, 1>>>(fixed ? 0 : 4, false); }
BUG(heap_double_free) { free_in_kernel<<<1, 1>>>(0, !fixed); }

// options: --checks=all
BUG(leak) {
    int *device;
    cudaMalloc(&device, 40); // expect leak: leak
    if (fixed) cudaFree(device);
}

__global__ void store_far(char *out, size_t at) { out[at] = 5; }

OK(two_gigabytes) {
    size_t size = size_t(2) << 30;
    char *device = unwritten<char>(size);
    store_far<<<1, 1>>>(device, size - 1);
    CHECK(first(device + size - 1) == 5);
}

OK(million_allocations) {
    std::vector<int *> all(1000000);
    for (int *&device : all) device = unwritten(4);
    store<<<1, 4>>>(all[777777], 4);
    CHECK(first(all[777777] + 3) == 3);
    for (int *device : all) CHECK(cudaFree(device) == cudaSuccess);
}

// options: --device=t4
OK(more_than_the_device_has) {
    void *device;
    CHECK(cudaMalloc(&device, size_t(17) << 30) == cudaErrorMemoryAllocation);
    CHECK(cudaMalloc(&device, size_t(10) << 30) == cudaSuccess);
    CHECK(cudaMalloc(&device, size_t(10) << 30) == cudaErrorMemoryAllocation);
}
