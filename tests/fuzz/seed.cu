// Compiled in several ways to give the fuzzers their first inputs. It is never run.
#include <cstdio>

struct Shape {
    __device__ virtual int area(int side) { return side * side; }
};

__device__ int table[4] = {1, 2, 3};
__device__ struct __attribute__((packed)) {
    char tag;
    int *pointer;
} packed = {1, table + 1};
__managed__ double total = -1.5;
extern __shared__ int dynamic[];

__global__ __launch_bounds__(128, 2) void seed(int *out, Shape *shape, cudaTextureObject_t image) {
    __shared__ int tile[32];
    tile[threadIdx.x] = shape->area(*packed.pointer) + tex2D<float>(image, 1, 2);
    __syncthreads();
    if (__shfl_sync(~0U, tile[*out], 1)) new (shape) Shape;
    asm("{ .reg .pred p; again: setp.ne.s32 p, %0, (1 << 2) - 1; @!p bra again; }" ::"r"(*out));
    printf("%f", total + dynamic[0]);
}
