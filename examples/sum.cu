// A reduction is launched with 1681 threads in a block, so the kernel never runs.
#include <cstdio>

constexpr int N = 1681;

__global__ void total(const double *in, double *out) {
    __shared__ double partial[N];
    for (int i = threadIdx.x; i < N; i += blockDim.x) partial[i] = in[i];
    __syncthreads();
    for (int stride = 1024; stride > 0; stride /= 2) {
        int t = threadIdx.x;
        if (t < stride && t + stride < N) partial[t] += partial[t + stride];
        __syncthreads();
    }
    if (threadIdx.x == 0) *out = partial[0];
}

int main() {
    double values[N], sum = 0, *d_in, *d_sum;
    for (int i = 0; i < N; i++) values[i] = i;
    cudaMalloc(&d_in, sizeof values);
    cudaMalloc(&d_sum, sizeof sum);
    cudaMemcpy(d_in, values, sizeof values, cudaMemcpyHostToDevice);
    cudaMemcpy(d_sum, &sum, sizeof sum, cudaMemcpyHostToDevice);
#ifdef FIXED
    total<<<1, 1024>>>(d_in, d_sum);
#else
    total<<<1, N>>>(d_in, d_sum);
#endif
    cudaDeviceSynchronize();
    cudaMemcpy(&sum, d_sum, sizeof sum, cudaMemcpyDeviceToHost);
    cudaFree(d_in);
    cudaFree(d_sum);
    bool right = sum == N * (N - 1) / 2;
    puts(right ? "PASS" : "FAIL");
    return !right;
}
