// Programs for tests of how a report reads. The argument picks one.
#include <cstdio>
#include <string>
#include <unistd.h>
#include <utility>

template <class T, int STEP> __global__ void fill(T *out) { out[threadIdx.x * STEP] = 1; }

// Its mangled name has over a thousand characters.
template <class List> __global__ void long_name(int *out) { *out = 1; }

__attribute__((noinline)) void deep(int depth, int *out) {
    if (depth) return deep(depth - 1, out), (void)puts("");
    fill<int, 1><<<1, 17>>>(out);
}

__global__ void brief(int *out) {
    if (!out) __trap();
}

int main(int, char **argv) {
    int *out;
    cudaStream_t streams[2];
    cudaMalloc(&out, 16 * sizeof(int));
    std::string what = argv[1];
    if (what == "instances") {
        fill<int, 2><<<1, 9>>>(out);
        fill<float, 2><<<1, 9>>>((float *)out);
    }
    for (int i = 0; what == "long-name" && i < 2; i++) {
        cudaStreamCreate(&streams[i]);
        long_name<std::make_integer_sequence<int, 250>><<<1, 1, 0, streams[i]>>>(out);
    }
    if (what == "race") fill<int, 0><<<1, 2>>>(out);
    if (what == "deep") deep(100, out);
    if (what == "many-blocks") brief<<<2000000000, 64>>>(out);
    while (what == "many-launches") brief<<<1, 1>>>(out);
    if (what == "host-loop") brief<<<1, 1>>>(out);
    while (what == "host-loop") usleep(1000);
    if (what == "open-line") fill<int, 1><<<1, 17>>>(out), printf("no newline");
    cudaDeviceSynchronize();
}
