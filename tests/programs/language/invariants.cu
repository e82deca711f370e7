// Arithmetic that is the same in every block, which a warp works out once for a launch.
// also: -G
#include "scenario.h"

__host__ __device__ int mix(int thread, int block, int factor, int divisor) {
    int value = thread * factor + 7;
    if (divisor) value += thread / divisor;
    for (int i = 0; i < block % 3; i++) value = value * 3 + thread % 5;
    return thread & 1 ? value + block : value - (thread ^ factor);
}

__global__ void mixes(int *out, int factor, int divisor) {
    int thread = threadIdx.y * blockDim.x + threadIdx.x;
    if (thread < blockIdx.x) return;
    out[blockIdx.x * blockDim.x * blockDim.y + thread] = mix(thread, blockIdx.x, factor, divisor);
}

// each: --threads=1
// each: --threads=4
// each: --plain-paths
OK(shapes_and_arguments_change) {
    enum { BLOCKS = 70 };
    const dim3 shapes[] = {{64, 1}, {64, 1}, {8, 8}, {5, 9}, {33, 3}, {64, 1}};
    int launch = 0;
    for (dim3 shape : shapes) {
        int threads = shape.x * shape.y, factor = 3 + launch, divisor = launch++ % 3;
        int *out = filled(BLOCKS * threads, -1);
        mixes<<<BLOCKS, shape>>>(out, factor, divisor);
        std::vector<int> found = downloaded(out, BLOCKS * threads);
        for (int i = 0; i < BLOCKS * threads; i++) {
            int thread = i % threads, block = i / threads;
            CHECK(found[i] == (thread < block ? -1 : mix(thread, block, factor, divisor)));
        }
    }
}
