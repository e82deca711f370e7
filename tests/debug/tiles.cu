// A tiled product of matrices: two-dimensional blocks, shared arrays and loops.
#include <cstdio>

constexpr int TILE = 4, N = 8;

__global__ void multiply(const float *a, const float *b, float *c, int n) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int row = blockIdx.y * TILE + threadIdx.y;
    int column = blockIdx.x * TILE + threadIdx.x;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        left[threadIdx.y][threadIdx.x] = a[row * n + start + threadIdx.x];
        right[threadIdx.y][threadIdx.x] = b[(start + threadIdx.y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) {
            float term = left[threadIdx.y][k] * right[k][threadIdx.x];
            sum += term;
        }
        __syncthreads();
    }
    c[row * n + column] = sum;
    __syncthreads();
}

int main() {
    float a[N * N], b[N * N], c[N * N], *d;
    for (int i = 0; i < N * N; i++) a[i] = 0.1f * i, b[i] = 3 - 0.25f * i;
    cudaMalloc(&d, 3 * sizeof a);
    cudaMemcpy(d, a, sizeof a, cudaMemcpyHostToDevice);
    cudaMemcpy(d + N * N, b, sizeof b, cudaMemcpyHostToDevice);
    multiply<<<dim3(2, 2), dim3(TILE, TILE)>>>(d, d + N * N, d + 2 * N * N, N);
    cudaMemcpy(c, d + 2 * N * N, sizeof c, cudaMemcpyDeviceToHost);
    printf("%g\n", c[9]);
}
