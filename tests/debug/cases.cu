// Kernels to be debugged. The first argument picks one, and the tests find lines by their @marks.
#include <cassert>
#include <cstdio>
#include <cstring>
#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>

#define WIDTH 8
#define LOOSE 4 + 4
constexpr int HEIGHT = WIDTH / 2;
constexpr float HALF = 1 / 2.0;

namespace left {
__device__ int count = 1;
}
namespace right {
__device__ int count = 2;
__constant__ double weights[2] = {1.5, 2.5};
__global__ void namesakes(int *out) {
    struct {
        unsigned low : 5;
    } bits = {20};
    *out = left::count + count + weights[threadIdx.x] + bits.low; // @namesakes
}
} // namespace right

__device__ int square(int x) {
    int result = x * x; // @square
    return result;      // @square_return
}

__device__ __forceinline__ int next_odd(int x) {
    int odd = x | 1; // @next_odd
    return odd;
}

template <int SCALE> __global__ void calls(int *out, int *count) {
    int t = threadIdx.x; // @calls
    int a = square(t);   // @call_square
    int b = next_odd(a); // @call_next_odd
    // @comment
    atomicAdd(count, 1);                          // @call_library
    out[blockIdx.x * blockDim.x + t] = b * SCALE; // @calls_store
} // @calls_end

__global__ void branches(int *out) {
    int x = 7, late;
    int part[3];
    part[1] = 5;
    __half small = __float2half(1.5f);
    if (threadIdx.x % 2) { // @branches
        x = 100;
    } else {
        out[threadIdx.x] = x; // @else
    }
    late = x + part[1];
    auto scaled = [=](int by) {
        return late * by; // @lambda
    };
    out[threadIdx.x] = scaled(2) + __half2float(small); // @joined
}

__global__ void increment(int *data) {
    data[threadIdx.x] += 1; // @increment
}

__global__ void observe(const int *data, int *out) {
    out[threadIdx.x] = data[threadIdx.x]; // @observe
}

__global__ void long_loop(int *out, int rounds) {
    int sum = 0;
    if (threadIdx.x == 3) out[1] = 42; // @early_write
    for (int i = 0; i < rounds; i++) {
        sum += i % 7; // @long_loop
    }
    if (threadIdx.x == 0) out[0] = sum; // @after_loop
}

__global__ void endless(int *out) {
    for (unsigned i = 0;; i++) out[threadIdx.x] = i; // @endless
}

__global__ void divergent(int *out) {
    if (threadIdx.x < 40) {
        __syncthreads(); // @first_barrier
    } else {
        out[threadIdx.x] = 1;
        __syncthreads(); // @second_barrier
    }
}

__global__ void stuck(volatile int *flag) {
    if (threadIdx.x == 33)
        while (!*flag) continue; // @spin
    __syncthreads();             // @stuck_barrier
}

__global__ void asserting(int limit) {
    int own = threadIdx.x * 2;
    assert(own < limit); // @assert
}

__global__ void undefined_use(const int *in, int *out) {
    int value = in[threadIdx.x];         // @undefined_read
    if (value > 3) out[threadIdx.x] = 1; // @undefined_use
}

__global__ void not_a_number(float *out) {
    float offset = threadIdx.x - 5.0f;
    float ratio = offset / offset; // @nan
    out[threadIdx.x] = ratio + 1;
}

__global__ void copy_async(const int *in, int *out) {
    __shared__ int staged[32];
    __pipeline_memcpy_async(&staged[threadIdx.x], &in[31 - threadIdx.x], sizeof(int)); // @async
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[threadIdx.x] = staged[threadIdx.x]; // @after_async
}

#define COPY_256(to, from)                                                                         \
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;" ::"l"(to),         \
                 "r"(from)                                                                         \
                 : "memory")

__global__ void bulk_store(int *out) {
    __shared__ __align__(16) int staged[64];
    staged[threadIdx.x] = 1;
    asm volatile("fence.proxy.async;");
    __syncthreads();
    if (threadIdx.x != 2) return;
    unsigned from = __cvta_generic_to_shared(staged);
    COPY_256(out, from); // @bulk
    out[100] = out[63];  // @after_bulk
}

__global__ void overrun(float *out, int n) {
    __shared__ int seen[4];
    if (threadIdx.x < 4) seen[threadIdx.x] = 9; // @seen
    __syncthreads();
    if (threadIdx.x <= n) out[threadIdx.x] = seen[0]; // @overrun
}

__global__ void order(int *next, int *out) {
    int place = atomicAdd(next, 1);
    out[place] = blockIdx.x * blockDim.x + threadIdx.x; // @order
}

namespace shapes {
enum class Kind : unsigned char { FLAT, ROUND = 200 };
}

struct Shape {
    int *cells;
    __device__ virtual int area(int at) { return at; }
};

struct Square : Shape {
    union {
        int side;
        float length;
    };
    __device__ int area(int at) override {
        return cells[at] * side; // @method
    }
};

__global__ void objects(int *out, int at) {
    Square square;
    square.cells = out;
    square.side = 0;
    shapes::Kind kind = shapes::Kind::ROUND;
    const char *word = "hello";
    __int128 wide = -((__int128)at << 64);
    Shape *shape = &square;
    out[0] = shape->area(at) + (int)kind + word[1] + (int)wide;
}

int main(int, char **argv) {
    auto is = [&](const char *name) { return !strcmp(argv[1], name); };
    int *a, *b, *unwritten, *managed, host[256] = {};
    cudaMalloc(&a, sizeof host); // @allocate
    cudaMalloc(&b, sizeof host);
    cudaMalloc(&unwritten, 16 * sizeof(int));
    cudaMemset(a, 0, sizeof host);
    cudaMemset(b, 0, sizeof host);
    if (is("calls")) calls<3><<<3, 40>>>(a, b);
    if (is("branches")) branches<<<1, 4>>>(a);
    if (is("managed")) {
        cudaMallocManaged(&managed, sizeof host);
        memset(managed, 0, sizeof host);
        for (int i = 0; i < 3; i++) increment<<<1, 4>>>(managed);
        cudaDeviceSynchronize();
        managed[1] = 50;
        observe<<<1, 4>>>(managed, b);
    }
    if (is("registered")) {
        int *own = (int *)aligned_alloc(4096, 8192);
        cudaHostRegister(own, 8192, 0);
        cudaMemcpyAsync(own, a, sizeof host, cudaMemcpyDeviceToHost);
        for (int i = 0; i < 2; i++) increment<<<1, 4>>>(own);
    }
    if (is("copied")) {
        increment<<<1, 4>>>(a);
        cudaMemcpy(a, host, 2 * sizeof(int), cudaMemcpyHostToDevice); // @copy
        observe<<<1, 4>>>(a, b);
    }
    for (int i = 0; is("many") && i < 100; i++) increment<<<1, 4>>>(a);
    if (is("long")) long_loop<<<1, 32>>>(a, 500000);
    if (is("endless")) puts("launching"), endless<<<1, 32>>>(a);
    if (is("divergent")) divergent<<<1, 64>>>(a);
    if (is("stuck")) stuck<<<1, 64>>>(a);
    if (is("assert")) asserting<<<1, 64>>>(100);
    if (is("undefined")) undefined_use<<<1, 16>>>(unwritten, b);
    if (is("passed")) observe<<<1, 16>>>(unwritten, a);
    if (is("nan")) not_a_number<<<1, 16>>>((float *)a);
    if (is("async")) copy_async<<<1, 32>>>(a, b);
    if (is("bulk")) bulk_store<<<1, 64>>>(a);
    if (is("overrun")) overrun<<<1, 1 + 3 * 16>>>((float *)unwritten, 16);
    if (is("order")) order<<<4, 64>>>(b, a);
    if (is("objects")) objects<<<1, 1>>>(a, 256);
    if (is("namesakes")) right::namesakes<<<1, 1>>>(a);
    if (is("invalid")) increment<<<1, 2000>>>(a); // @invalid
    if (is("input") && scanf("%d", host) == 1) printf("read %d\n", host[0]), increment<<<1, 1>>>(a);
    cudaMemcpy(host, a, sizeof host, cudaMemcpyDeviceToHost);
    printf("%d %d %d\n", host[0], host[100], host[200]);
}
