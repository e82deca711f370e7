// For driver.cpp, which loads them as PTX.
__device__ int bias = 100;

extern "C" __global__ void number(int *out) { out[threadIdx.x] = threadIdx.x + bias; }
extern "C" __global__ void add(int *data) { data[threadIdx.x] += 1; }
extern "C" __global__ void collide(int *out) { *out = threadIdx.x; }
