// Every block indexes by threadIdx alone, so all of them add into the same 256 counters.
#include <cstdio>
#include <cstdlib>

constexpr int THREADS = 256, BLOCKS = 56, N = THREADS * BLOCKS, ROUNDS = 10;

__global__ void count_hits(float *hits, const float *x, const float *y) {
    extern __shared__ int inside[];
#ifdef FIXED
    int i = blockIdx.x * blockDim.x + threadIdx.x;
#else
    int i = threadIdx.x;
#endif
    inside[threadIdx.x] = x[i] * x[i] + y[i] * y[i] <= 1.0f;
    __syncthreads();
    hits[i] += inside[threadIdx.x];
}

int main() {
    static float x[N], y[N], want[N], got[N];
    float *d_x, *d_y, *d_hits;
    cudaMalloc(&d_x, sizeof x);
    cudaMalloc(&d_y, sizeof y);
    cudaMalloc(&d_hits, sizeof got);
    cudaMemset(d_hits, 0, sizeof got);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < N; i++) {
            x[i] = rand() % 1024 / 1024.0f;
            y[i] = rand() % 1024 / 1024.0f;
            want[i] += x[i] * x[i] + y[i] * y[i] <= 1.0f;
        }
        cudaMemcpy(d_x, x, sizeof x, cudaMemcpyHostToDevice);
        cudaMemcpy(d_y, y, sizeof y, cudaMemcpyHostToDevice);
        count_hits<<<BLOCKS, THREADS, THREADS * sizeof(int)>>>(d_hits, d_x, d_y);
    }
    cudaMemcpy(got, d_hits, sizeof got, cudaMemcpyDeviceToHost);
    cudaFree(d_x);
    cudaFree(d_y);
    cudaFree(d_hits);
    bool right = true;
    for (int i = 0; i < N; i++) right &= got[i] == want[i];
    puts(right ? "PASS" : "FAIL");
    return !right;
}
