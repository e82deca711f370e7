// Launches with a fault each, for saving and replaying. With `fixed` they have none.
#include "scenario.h"

#include <cassert>

__global__ void twist(const int *flips, const float *in, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i ^ flips[i]] = in[size_t(i) * 23];
}

// Two of a million threads, far apart, get one index. The buffers have 100 MiB.
BUG(million) {
    const int n = 1 << 20;
    std::vector<int> flips(n, 1);
    if (!fixed) flips[900001] = 900001 ^ 123456 ^ 1;
    float *in = unwritten<float>(23 * n);
    cudaMemset(in, 0x3f, 23 * n * sizeof(float));
    cudaMemset(in + 23 * 900001, 0x40, sizeof(float));
    twist<<<n / 256, 256>>>(uploaded(flips), in, unwritten<float>(n));
}

__global__ void scatter(const int *where, int *out) {
    out[where[blockIdx.x * blockDim.x + threadIdx.x]] = threadIdx.x;
}

// With zeros for the other indices, all threads would race.
BUG(duplicate) {
    std::vector<int> where(32);
    for (int i = 0; i < 32; i++) where[i] = i * 5 % 32;
    if (!fixed) where[30] = where[9];
    scatter<<<4, 8>>>(uploaded(where), unwritten(32));
}

struct Employee {
    int grade;
    unsigned salary;
};

__device__ unsigned bonus_table[4] = {0x5ec2e701, 0x5ec2e702, 0x5ec2e703, 0x5ec2e704};
__device__ unsigned merger_price = 0x5ec2e705;

__device__ __noinline__ unsigned with_bonus(Employee person) {
    return person.salary + bonus_table[person.grade & 3];
}

__global__ void takeover(unsigned *offer) {
    struct Bid {
        unsigned hidden_amount;
    } sealed_bid = {merger_price};
    *offer = sealed_bid.hidden_amount;
}

__global__ void payroll(const Employee *staff, unsigned *totals, unsigned salt) {
    __shared__ unsigned ledger[64];
    int desk = blockIdx.x * blockDim.x + threadIdx.x; // a confidential comment
    assert(staff[desk].grade < 1000);
    if (staff[desk].salary == 1) printf("underpaid person at %d\n", desk);
    ledger[threadIdx.x] = with_bonus(staff[desk]) + salt;
    atomicAdd(&totals[staff[desk].grade], ledger[threadIdx.x]);
}

// Only one grade matters to the overrun. All that begins 0x5ec2e7 is secret.
BUG(secrets) {
    std::vector<Employee> staff(256, {1, 0x5ec2e706});
    staff[200].grade = fixed ? 7 : 0x123;
    takeover<<<1, 1>>>(unwritten<unsigned>(1));
    payroll<<<4, 64>>>(uploaded(staff), filled<unsigned>(8, 0x5ec2e707), 0x5ec2e708);
}

__global__ void divide(float *out, const float *by) { out[threadIdx.x] = 1 / by[threadIdx.x]; }
__global__ void twice(float *out, const float *in) { out[threadIdx.x] = 2 * in[threadIdx.x]; }
__global__ void put_first(int *out) { out[threadIdx.x] = 1; }
__global__ void put_second(int *out) { out[threadIdx.x] = 2; }

// The infinity reaches the host through another kernel's buffer.
BUG(passed_on) {
    float *middle = unwritten<float>(8), *out = unwritten<float>(8);
    divide<<<1, 8>>>(middle, filled<float>(8, 3));
    divide<<<1, 8>>>(middle, uploaded<float>({1, 2, 3, fixed ? 4.f : 0.f, 5, 6, 7, 8}));
    twice<<<1, 8>>>(out, middle);
    divide<<<1, 8>>>(middle, filled<float>(8, 3));
    downloaded(out, 8);
}

BUG(warning_and_errors) {
    scenario_passed_on(fixed);
    put_first<<<1, 9>>>(unwritten(9));
    put_first<<<1, 9>>>(unwritten(fixed ? 9 : 8));
    put_second<<<1, 9>>>(unwritten(fixed ? 9 : 8));
}

__global__ void number(int *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = i;
}

BUG(short_grid) {
    int *out = unwritten(300);
    number<<<fixed ? 3 : 2, 128>>>(out, 300);
    downloaded(out, 300);
}

BUG(short_grid_in_managed_memory) {
    int *out;
    cudaMallocManaged(&out, 300 * sizeof(int));
    number<<<fixed ? 3 : 2, 128>>>(out, 300);
    cudaDeviceSynchronize();
    printf("%d\n", ((volatile int *)out)[256] * 0);
}

BUG(refused) { number<<<1, fixed ? 1024 : 1025>>>(unwritten(8), 8); }

BUG(freed) {
    int *out = unwritten(8);
    if (!fixed) cudaFree(out);
    number<<<1, 8>>>(out, 8);
}

BUG(host_pointer) {
    std::vector<int> host(8);
    number<<<1, 8>>>(fixed ? unwritten(8) : host.data(), 8);
    cudaDeviceSynchronize();
}

__global__ void test_each(int *values) {
    if (values[threadIdx.x] > 3) values[threadIdx.x] = 3;
}

BUG(partly_filled) {
    int *values = unwritten(32);
    cudaMemset(values, 0, fixed ? 32 * sizeof(int) : 32);
    test_each<<<1, 32>>>(values);
}

struct Flags {
    unsigned low : 4, high : 4;
};
__global__ void set_low(Flags *flags) { flags->low = 3; }

__global__ void use_low(const Flags *flags, int *out) { out[flags->low] = 1; }

// The overrun must not come with an alarm over the bits beside its index.
BUG(bit_field) {
    Flags *flags = unwritten<Flags>(1);
    set_low<<<1, 1>>>(flags);
    use_low<<<1, 1>>>(flags, unwritten(fixed ? 4 : 3));
}

__constant__ int offsets[4];
__global__ void by_constant(int *out) { out[offsets[threadIdx.x]] = 1; }

BUG(constant) {
    int values[4] = {0, 1, 2, fixed ? 3 : 77};
    cudaMemcpyToSymbol(offsets, values, sizeof values);
    by_constant<<<1, 4>>>(unwritten(4));
}

__global__ void by_texture(cudaTextureObject_t indices, int *out) {
    out[tex1Dfetch<int>(indices, threadIdx.x)] = 1;
}

BUG(texture) {
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    cudaTextureDesc sampling = {};
    cudaTextureObject_t unused, indices;
    resource.res.linear = {uploaded<int>({0, 1, fixed ? 2 : 55, 3}), cudaCreateChannelDesc<int>(),
                           16};
    cudaCreateTextureObject(&unused, &resource, &sampling, nullptr);
    cudaCreateTextureObject(&indices, &resource, &sampling, nullptr);
    by_texture<<<1, 4>>>(indices, unwritten(4));
}

struct Shape {
    __device__ virtual int corners() const = 0;
};
struct Triangle : Shape {
    __device__ int corners() const override { return 3; }
};
struct Hexagon : Shape {
    __device__ int corners() const override { return 6; }
};
__global__ void make_shape(Shape **shape, bool small) {
    *shape = small ? (Shape *)new Triangle : new Hexagon;
}
__global__ void count_shape(Shape **shape, int *counts) { counts[(*shape)->corners()] = 1; }

// An earlier kernel has put the object, with its table of functions, on the device heap.
BUG(virtual_call) {
    Shape **shape = unwritten<Shape *>(1);
    make_shape<<<1, 1>>>(shape, fixed);
    count_shape<<<1, 1>>>(shape, unwritten(4));
}

__global__ void wait_for(volatile int *flag) {
    if (blockIdx.x == 1) *flag = 1;
    while (*flag != 2 && *flag != gridDim.x - 2) {
    }
}

BUG(deadlock) {
    wait_for<<<fixed ? 3 : 4, 1>>>(filled(1, 0));
    cudaDeviceSynchronize();
}

__global__ void claim(int *owner, int first) {
    if (atomicCAS(owner, -1, blockIdx.x) == -1) assert(first < 0 || blockIdx.x == first);
}

// It fails only if the blocks start out of order, and after another launch has used the seed.
BUG(by_seed) {
    number<<<4, 2>>>(unwritten(8), 8);
    claim<<<16, 1>>>(filled(1, -1), fixed ? -1 : 0);
    cudaDeviceSynchronize();
}

BUG(streams) {
    int *out = unwritten(8);
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams) cudaStreamCreate(&stream);
    put_first<<<1, 8, 0, streams[0]>>>(out);
    put_second<<<1, 8, 0, streams[!fixed]>>>(out);
}

__global__ void bump(int *count) { *count += blockIdx.x + 1; }

BUG(lost_update) { bump<<<fixed ? 1 : 8, 1>>>(filled(1, 0)); }

__global__ void skip_past(int *out, size_t end) {
    for (size_t i = 0; i != end; i += 2) out[i] = 1;
}

BUG(endless) {
    skip_past<<<1, 1>>>(unwritten(8), fixed ? 8 : 7);
    cudaDeviceSynchronize();
}
