// One overrun, for test_builds.py. With -DLIBRARY there is no main.
#include <cstdio>

__device__ int doubled(int value);
#ifndef SEPARATE
__device__ int doubled(int value) { return 2 * value; }
#endif

__global__ void fill(int *out) {
    out[threadIdx.x] = doubled(threadIdx.x); // the overrun
}

extern "C" int run(int threads) {
    int *out, last = 0;
    cudaMalloc((void **)&out, 16 * sizeof(int));
    fill<<<1, threads>>>(out);
    cudaMemcpy(&last, out + 15, sizeof last, cudaMemcpyDeviceToHost);
    printf("last %d\n", last);
    return 0;
}

#ifndef LIBRARY
int main(int argc, char **) { return run(argc > 1 ? 16 : 17); }
#endif
