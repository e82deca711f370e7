// Prints whether x * x - y * y was fused, which leaves a residue where x equals y.
#include <cstdio>
#include <cuda_fp16.h>

__global__ void residue(float x, float y) {
    __half a = x, b = y;
    printf("float %s, half %s\n", x * x - y * y ? "fused" : "apart",
           float(a * a - b * b) ? "fused" : "apart");
}

int main() {
    residue<<<1, 1>>>(1.1f, 1.1f);
    return cudaDeviceSynchronize();
}
