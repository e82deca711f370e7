// The host's side of copies and launches.
// also: -O2 -Xcompiler -fno-optimize-sibling-calls
#include "scenario.h"

constexpr auto UP = cudaMemcpyHostToDevice, DOWN = cudaMemcpyDeviceToHost;

// says: past the end of a 100-byte host buffer
BUG(heap_read) {
    std::vector<int> host(fixed ? 100 : 25);
    // expect heap_read: out-of-bounds
    CHECK(cudaMemcpy(unwritten(100), host.data(), 400, UP) == cudaSuccess);
}

// The allocator would notice if the copy went on.
BUG(heap_write) {
    int *device = counting(1 << 20), *host = (int *)malloc(fixed ? 4 << 20 : 1024);
    cudaMemcpy(host, device, 4 << 20, DOWN); // expect heap_write: out-of-bounds
    CHECK(host[255] == 255 && downloaded(device, 1000)[999] == 999);
    free(host);
}

BUG(one_byte_from_far_inside) {
    size_t size = 200 << 20;
    char *host = (char *)realloc(calloc(1, 64), size + 3);
    // expect one_byte_from_far_inside: out-of-bounds
    cudaMemcpy(host + size, filled<char>(8), fixed ? 3 : 4, DOWN);
}

BUG(chunk_after_the_last) {
    int *host = new int[64](), *device = unwritten(16);
    for (int chunk = 0; chunk < (fixed ? 4 : 5); chunk++)
        // expect chunk_after_the_last: out-of-bounds
        cudaMemcpyAsync(device, host + 16 * chunk, 64, UP);
}

BUG(rows) {
    std::vector<char> host(7 * 32 + 16);
    // expect rows: out-of-bounds
    cudaMemcpy2D(host.data(), 32, filled<char>(512), 64, 16 + !fixed, 8, DOWN);
}

// says: past the end of the host variable value
BUG(local_variable) {
    double before[8] = {};
    float value = 1;
    double after[8] = {};
    double *device = unwritten<double>(8);
    cudaMemcpy(device, before, sizeof before, UP);
    cudaMemcpy(device, after, sizeof after, UP);
    cudaMemcpy(device, &value, fixed ? 4 : 8, UP); // expect local_variable: out-of-bounds
}

static __attribute__((noinline)) void fetch(int *to, const int *from, size_t count) {
    CHECK(cudaMemcpy(to, from, count * sizeof(int), DOWN) == cudaSuccess);
}

static __attribute__((noinline)) void fetch_into_array(int *device, size_t count) {
    int results[16];
    fetch(results, device, count); // expect callers_array: out-of-bounds
    exit(results[15] != 15);
}

BUG(callers_array) { fetch_into_array(counting(1024), fixed ? 16 : 1024); }

static int table[16];

// says: table
BUG(static_array) {
    cudaMemcpy(unwritten(32), table, fixed ? 64 : 128, UP); // expect static_array: out-of-bounds
}

OK(parts_of_variables) {
    struct {
        int head, rest[7];
    } whole = {};
    int *device = unwritten(64), count = first(filled(1, 40));
    int sized[count], grid[8][8] = {};
    memset(sized, 0, sizeof sized);
    cudaMemcpy(device, &whole.head, sizeof whole, UP);
    cudaMemcpy(device, sized, sizeof sized, UP);
    cudaMemcpy(device, grid[1], 7 * sizeof grid[0], UP);
    {
        int small[2] = {};
        cudaMemcpy(device, small, sizeof small, UP);
    }
    {
        int large[64] = {};
        cudaMemcpy(device, large, sizeof large, UP);
    }
}

static cudaStream_t begin_capture() {
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    return stream;
}

static __attribute__((noinline)) void launch_captured(cudaStream_t stream) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, stream);
    cudaStreamSynchronize(stream);
}

BUG(graph_writes_freed_buffer) {
    int *device = filled(64), *host = (int *)malloc(256);
    cudaStream_t stream = begin_capture();
    cudaMemcpyAsync(host + 8, device, 128, DOWN, stream);
    if (!fixed) free(host); // expect graph_writes_freed_buffer: use-after-free
    std::vector<int> successor(64, 5);
    launch_captured(stream);
    CHECK(successor[8] == 5);
}

static __attribute__((noinline)) void upload_local(int *device, cudaStream_t stream,
                                                   bool launches) {
    int value = 3;
    cudaMemcpyAsync(device, &value, 4, UP, stream); // expect graph_reads_old_frame: use-after-free
    if (launches) launch_captured(stream);
}

BUG(graph_reads_old_frame) {
    int *device = unwritten(1);
    cudaStream_t stream = begin_capture();
    upload_local(device, stream, fixed);
    if (!fixed) launch_captured(stream);
    CHECK(first(device) == 3 || !fixed);
}

__constant__ float scale;

// expect assigned_by_name: device-pointer warning
__global__ void read_scale(float *out) { *out = scale; }

BUG(assigned_by_name) {
    float *out = unwritten<float>(1);
    *(volatile float *)&scale = 2;
    if (fixed) cudaMemcpyToSymbol(scale, &scale, sizeof scale);
    read_scale<<<1, 1>>>(out);
}

OK(both_copies_kept) {
    float wanted = 2, *out = unwritten<float>(1);
    *(volatile float *)&scale = wanted;
    cudaMemcpyToSymbol(scale, &wanted, sizeof wanted);
    read_scale<<<1, 1>>>(out);
}

__device__ int total;
__device__ float mean;

__global__ void add_up() { mean = atomicAdd(&total, 1) + 1; }

// The host's half of this is never called.
__host__ __device__ int twice_the_total() { return 2 * total; }

BUG(read_by_name) {
    volatile int value = 0;
    add_up<<<1, 1>>>();
    if (fixed) cudaMemcpyFromSymbol((int *)&value, total, sizeof value);
    // expect read_by_name: device-pointer warning
    for (int i = 0; i < 2 && !fixed; i++) value += total;
    CHECK(value == fixed);
}

BUG(printed_by_name) {
    add_up<<<1, 1>>>();
    if (fixed) cudaMemcpyFromSymbol(&mean, mean, sizeof mean);
    printf("%f\n", mean); // expect printed_by_name: device-pointer warning
}

// says: 0xffffffff
BUG(memset_of_a_wide_value) {
    int *data = unwritten(8);
    for (int value : {-1, 0xff, -128, 0x3f3f3f3f, 0xffff}) cudaMemset(data, value, 32);
    // expect memset_of_a_wide_value: api-error warning
    cudaMemsetAsync(data, fixed ? 0x7f : 0x7fffffff, 32);
}

__global__ void take(char *out, float factor, size_t count, short2 pair) {
    *out = factor + count + pair.x;
}

template <class Factor, class Count> void launch_with() {
    char *out = unwritten<char>(1);
    Factor factor = 1;
    struct {
        short2 pair;
        Count count;
        int spare;
    } rest = {};
    void *arguments[] = {&out, &factor, &rest.count, &rest.pair};
    // expect int_for_float, int_for_size, double_for_size: argument-mismatch
    cudaLaunchKernel((void *)take, 1, 1, arguments);
}

// says: argument 2 of take takes a float
BUG(int_for_float) { fixed ? launch_with<float, size_t>() : launch_with<int, size_t>(); }
BUG(int_for_size) { fixed ? launch_with<float, long>() : launch_with<float, int>(); }
BUG(double_for_size) { fixed ? launch_with<float, void *>() : launch_with<float, double>(); }

__global__ void narrow(int count, float factor) {}

OK(wider_integer_and_raw_storage) {
    size_t count = 1;
    unsigned long long storage[2] = {};
    void *arguments[] = {&count, storage + 1};
    cudaLaunchKernel((void *)narrow, 1, 1, arguments);
}
