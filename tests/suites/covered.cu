// The argument is the value that the kernel sees. The tests find lines by their comments.
#include <cstdlib>

__device__ float halved(float x) {
    if (x > 1000)        // short if
        return x * 0.5f; // short body
    return x + 1;
}

__global__ void classify(float *out, int *large, float value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x; // first
    if (value > 100) {                             // if
        atomicAdd(large, 1);                       // large
    } else {
        out[i + 128] = sinf(value); // small
    }
    out[i] = halved(value * out[i]);
}

__global__ void racy(int *total) {
    *total += 1; // racy
}

__global__ void idle(int *out) {
    *out = 1; // idle
}

int main(int, char **argv) {
    float *out, value = atof(argv[1]);
    int *large;
    cudaMalloc(&out, 256 * sizeof(float));
    cudaMalloc(&large, sizeof(int));
    cudaMemset(out, 0, 256 * sizeof(float));
    cudaMemset(large, 0, sizeof(int));
    classify<<<4, 32>>>(out, large, value);
    if (value < 0) racy<<<1, 2>>>(large);
    cudaDeviceSynchronize();
}
