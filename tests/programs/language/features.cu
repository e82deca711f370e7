// C++ as kernels use it.
// nvcc: --extended-lambda
// also: -G
#include "scenario.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <class Body> __global__ void apply(long long *out, Body body) {
    out[threadIdx.x] = body(int(threadIdx.x));
}

// Each lane must give what the host gives.
template <class Body> void same_as_host(Body body) {
    long long *out = unwritten<long long>(64);
    apply<<<1, 64>>>(out, body);
    std::vector<long long> results = downloaded(out, 64);
    for (int i = 0; i < 64; i++) CHECK(results[i] == body(i));
}
#define BOTH __host__ __device__

BOTH int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

OK(recursion) {
    same_as_host([] BOTH(int i) { return fibonacci(i % 13); });
}

struct Shape {
    BOTH virtual int area() const = 0;
    BOTH virtual ~Shape() {}
};
struct Square : Shape {
    int side;
    BOTH Square(int side) : side(side) {}
    BOTH int area() const override { return side * side; }
};
struct Line : Shape {
    BOTH int area() const override { return 0; }
};

OK(virtual_calls) {
    same_as_host([] BOTH(int i) {
        Shape *shape = i % 3 ? (Shape *)new Square(i) : new Line;
        int area = shape->area();
        delete shape;
        return area;
    });
}

BOTH __noinline__ int twice(int x) { return 2 * x; }
BOTH __noinline__ int negated(int x) { return -x; }

OK(function_pointers) {
    same_as_host([] BOTH(int i) {
        int (*volatile table[])(int) = {twice, negated, fibonacci};
        return table[i % 3](i % 11);
    });
}

struct Large {
    char tag;
    double values[5];
};

BOTH __noinline__ Large rotated(Large in, int by) {
    Large out = in;
    for (int i = 0; i < 5; i++) out.values[i] = in.values[(i + by) % 5];
    return out;
}

OK(structs_by_value) {
    Large captured = {3, {1, 2, 4, 8, 16}};
    same_as_host([=] BOTH(int i) { return rotated(captured, i).values[i % 2] + captured.tag; });
}

OK(switches_and_jumps) {
    same_as_host([] BOTH(int i) {
        long long sum = 0;
        for (int n = i + 1; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) {
            switch (n % 7) {
            case 0: continue;
            case 1: sum += 5; [[fallthrough]];
            case 2: sum ^= n; break;
            case 3: sum = sum * 3 % 1000003; break;
            case 5:
                if (sum > 5000) return -sum;
            }
        }
        return sum;
    });
}

OK(wide_integers) {
    same_as_host([] BOTH(int i) {
        __int128 big = (__int128(0x123456789abcdef) << 40) + i;
        return (long long)(big / (i + 3) % 1000000007);
    });
}

OK(mathematics) {
    same_as_host([] BOTH(int i) {
        double x = i * 1000.5;
        return llround(1e6 * (sin(x) + log1p(x) + pow(x, 0.3) + erf(x / 5e4) + fmod(x, 7.0)));
    });
}

OK(small_floats) {
    same_as_host([] BOTH(int i) {
        __half half = __hmul(__float2half(i * 0.37f), __float2half(1.1f));
        return (long long)(1024 * (__half2float(half) + float(__float2bfloat16(i * 3.3f))));
    });
}

__device__ int primes[] = {2, 3, 5, 7};
__device__ int *third = primes + 2;
__constant__ float weight;
__managed__ int answer;

__global__ void use_variables() { answer = *third * weight + primes[0]; }

OK(variables) {
    float eight = 8;
    cudaMemcpyToSymbol(weight, &eight, sizeof eight);
    use_variables<<<1, 1>>>();
    cudaDeviceSynchronize();
    CHECK(answer == 42);
}

__global__ void greet() { printf("%5d|%-4s|%.2f|%llx|%c|%%\n", -7, "ab", 2.5f, 1ull << 40, 'z'); }

// prints:    -7|ab  |2.50|10000000000|z|%
OK(printing) {
    greet<<<1, 1>>>();
    cudaDeviceSynchronize();
}
