// The program that version 0.1.0 wrote the files in this folder for. Its lines must not move.
#include <cstdio>

__device__ int pick(const int *from, int at) { return from[at]; }

__global__ void overrun(int *out) { out[threadIdx.x] = pick(out, 0) + 1; }

__global__ void collide(int *out) { *out = blockIdx.x; }

__global__ void branch(const int *in) {
    if (*in) printf("set\n");
}

int main() {
    int *out, *unwritten, host;
    cudaMalloc(&out, 64);
    cudaMalloc(&unwritten, 4);
    cudaMemset(out, 0, 64);
    overrun<<<1, 17>>>(out);
    collide<<<8, 1>>>(out);
    branch<<<1, 1>>>(unwritten);
    collide<<<1, 2000>>>(out);
    cudaSetDevice(99);
    cudaMemcpy(&host, out, sizeof host, cudaMemcpyDeviceToHost);
    printf("%d\n", host);
    cudaFree(out);
}
