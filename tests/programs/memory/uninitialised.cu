// Uses of unwritten values are found; moving, masking and discarding them is silent.
// also: -G
#include "scenario.h"

__global__ void count_positive(const int *in, int *out) {
    int value = in[threadIdx.x]; // expect branch, short_upload, through_copy: uninitialized
    if (value > 0) atomicAdd(out, value); // expect branch: uninitialized
}

BUG(branch) { count_positive<<<1, 32>>>(fixed ? filled(32) : unwritten(32), filled(1)); }

// says: first quarter
BUG(short_upload) {
    int *in = unwritten(32), host[32] = {};
    size_t size = fixed ? sizeof host : 32;
    cudaMemcpy(in, host, size, cudaMemcpyHostToDevice); // expect short_upload: uninitialized
    count_positive<<<1, 32>>>(in, filled(1));
}

BUG(through_copy) {
    int *in = filled(32);
    cudaMemcpy(in, fixed ? filled(32) : unwritten(32), 128, cudaMemcpyDeviceToDevice);
    count_positive<<<1, 32>>>(in, filled(1));
}

__global__ void gather(const int *index, const int *in, int *out) {
    *out = in[index[0] & 3]; // expect address: uninitialized
}

BUG(address) { gather<<<1, 1>>>(fixed ? filled(1) : unwritten(1), filled(4), filled(1)); }

__global__ void show(const float *in) { printf("%f\n", *in); } // expect printed: uninitialized

BUG(printed) { show<<<1, 1>>>(fixed ? filled<float>(1) : unwritten<float>(1)); }

__global__ void accumulate(float *sum) {
    sum[threadIdx.x] += 1; // expect result, result_never_fetched, managed_result: uninitialized
}

BUG(result) {
    float *sum = fixed ? filled<float>(32) : unwritten<float>(32);
    accumulate<<<1, 32>>>(sum);
    downloaded(sum, 32);
}

BUG(result_never_fetched) {
    float *sum = unwritten<float>(32);
    cudaMemset(sum, 0, fixed ? 128 : 32);
    accumulate<<<1, 32>>>(sum);
    cudaFree(sum);
}

BUG(managed_result) {
    float *sum = fixed ? filled<float>(32) : unwritten<float>(32), *managed;
    cudaMallocManaged(&managed, 128);
    accumulate<<<1, 32>>>(sum);
    cudaMemcpy(managed, sum, 128, cudaMemcpyDefault);
}

__global__ void tally(int *count) { atomicAdd(count, 1); } // expect atomic: uninitialized

BUG(atomic) {
    int *count = fixed ? filled(1) : unwritten(1);
    tally<<<2, 64>>>(count);
    first(count);
}

__global__ void sum_shared(int *out, int writers) {
    __shared__ int tile[32];
    if (threadIdx.x < writers) tile[threadIdx.x] = 1;
    __syncthreads();
    int sum = tile[threadIdx.x]; // expect through_shuffles: uninitialized
    for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
    if (threadIdx.x == 0) *out = sum;
}

BUG(through_shuffles) {
    int *out = filled(1);
    sum_shared<<<1, 32>>>(out, fixed ? 32 : 31);
    first(out);
}

__global__ void sum_local(int *out, int written, int read) {
    int values[16], sum = 0;
    for (int i = 0; i < written; i++) values[i] = i * *out;
    for (int i = 0; i < read; i++) sum += values[i]; // expect local_array: uninitialized
    *out = sum;
}

BUG(local_array) {
    int *out = filled(1, 1);
    sum_local<<<1, 1>>>(out, fixed ? 9 : 8, 9);
    first(out);
}

__global__ void use_heap(int *out, bool write) {
    int *volatile block = (int *)malloc(8);
    if (write) block[1] = 2;
    *out = block[1] * 3; // expect heap: uninitialized
    free(block);
}

BUG(heap) {
    int *out = filled(1);
    use_heap<<<1, 1>>>(out, fixed);
    first(out);
}

__global__ void number(int *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = i;
}

// says: round
BUG(grid_rounds_down) {
    int *out = unwritten(1000), host[1000];
    number<<<(1000 + (fixed ? 255 : 0)) / 256, 256>>>(out, 1000);
    cudaMemcpy(host, out, 4000, cudaMemcpyDeviceToHost); // expect grid_rounds_down: uninitialized
}

struct Flags {
    unsigned low : 3, high : 5;
};

__global__ void set_low(Flags *flags) { flags->low = 5; }
__global__ void test_flags(const Flags *flags, int *out, bool low) {
    if (low ? flags->low : flags->high) atomicAdd(out, 1); // expect bit_field: uninitialized
}

BUG(bit_field) {
    Flags *flags = unwritten<Flags>(1);
    set_low<<<1, 1>>>(flags);
    test_flags<<<1, 1>>>(flags, filled(1), fixed);
}

template <class T> __global__ void scale(const T *in, const T *factor, T *out) {
    *out = *in * *factor; // expect float_times_zero: uninitialized
}

BUG(float_times_zero) {
    float *out = filled<float>(1);
    scale<<<1, 1>>>(fixed ? filled<float>(1) : unwritten<float>(1), filled<float>(1), out);
    first(out);
}

OK(integer_times_zero) {
    int *out = filled(1, 1);
    scale<<<1, 1>>>(unwritten(1), filled(1), out);
    CHECK(first(out) == 0);
}

struct Padded {
    char tag;
    double value;
    short last;
};

__global__ void make(Padded *out) {
    Padded &item = out[threadIdx.x];
    item.tag = 1, item.value = 2, item.last = 3;
}
__global__ void move(const Padded *in, Padded *out) { out[threadIdx.x] = in[31 - threadIdx.x]; }

OK(padding) {
    Padded *a = unwritten<Padded>(32), *b = unwritten<Padded>(32);
    make<<<1, 32>>>(a);
    move<<<1, 32>>>(a, b);
    CHECK(downloaded(b, 32)[31].last == 3);
}

__global__ void discard(const int *junk, const int *zero, int *out) {
    int value = junk[threadIdx.x] * 3 + 1;
    out[threadIdx.x] = (value & *zero) + (*zero ? value : 7) + (__byte_perm(value, *zero, 0x7654));
}

OK(discarded) {
    int *out = unwritten(32);
    discard<<<1, 32>>>(unwritten(32), filled(1), out);
    CHECK(downloaded(out, 32)[31] == 7);
}

__global__ void double_all(const float *in, float *out) { out[threadIdx.x] = 2 * in[threadIdx.x]; }

OK(computed_in_unused_padding) {
    float *in = unwritten<float>(32), *out = unwritten<float>(32);
    cudaMemset(in, 0, 80);
    double_all<<<1, 32>>>(in, out);
    CHECK(downloaded(out, 20)[19] == 0);
    cudaFree(out);
}

OK(computed_in_place_in_unused_padding) {
    float *sum = unwritten<float>(32);
    cudaMemset(sum, 0, 80);
    accumulate<<<1, 32>>>(sum);
    CHECK(downloaded(sum, 20)[19] == 1);
    cudaFree(sum);
}

// Each lane has two items, and the last one that counts shares its lane with an unwritten one.
template <class T> __global__ void scan_pairs(const T *in, T *out, int count) {
    int lane = threadIdx.x;
    // expect scan_of_part, scan_of_one, wide_scan_of_part: uninitialized
    T a = in[2 * lane], b = in[2 * lane + 1], sum = a + b;
    for (int step = 1; step < 32; step *= 2) {
        T other = __shfl_up_sync(~0u, sum, step);
        if (lane >= step) sum += other;
    }
    volatile T before = sum - (a + b);
    if (2 * lane < count) out[2 * lane] = before + a;
    if (2 * lane + 1 < count) out[2 * lane + 1] = before + a + b;
}

template <class T> static void scan_part(int written, int count) {
    T *in = unwritten<T>(64), *out = unwritten<T>(count);
    cudaMemcpy(in, filled<T>(written, 1), written * sizeof(T), cudaMemcpyDeviceToDevice);
    scan_pairs<<<1, 32>>>(in, out, count);
    CHECK(downloaded(out, count)[written - 1] == written);
}

BUG(scan_of_part) { scan_part<int>(21, 21 + !fixed); }
BUG(scan_of_one) { scan_part<int>(1, 1 + !fixed); }
BUG(wide_scan_of_part) { scan_part<long long>(21, 21 + !fixed); }
