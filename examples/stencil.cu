// A stencil loads its halo from before the start and past the end of the input.
#include <cstdio>

constexpr int N = 16, R = 3;

__global__ void window_sum(const int *in, int *out, int n) {
    __shared__ int tile[N + 2 * R];
    int g = blockIdx.x * blockDim.x + threadIdx.x, l = threadIdx.x + R;
    tile[l] = in[g];
    if (threadIdx.x < R) {
#ifdef FIXED
        tile[l - R] = g >= R ? in[g - R] : 0;
        tile[l + N] = g + N < n ? in[g + N] : 0;
#else
        tile[l - R] = in[g - R];
        tile[l + N] = in[g + N];
#endif
    }
    __syncthreads();
    int sum = 0;
    for (int d = -R; d <= R; d++) sum += tile[l + d];
    out[g] = sum;
}

int main() {
    int values[N], *d_in, *d_out;
    for (int &value : values) value = 1;
    cudaMalloc(&d_in, sizeof values);
    cudaMalloc(&d_out, sizeof values);
    cudaMemcpy(d_in, values, sizeof values, cudaMemcpyHostToDevice);
    window_sum<<<1, N>>>(d_in, d_out, N);
    cudaMemcpy(values, d_out, sizeof values, cudaMemcpyDeviceToHost);
    cudaFree(d_in);
    cudaFree(d_out);
    bool right = true;
    for (int i = 0; i < N; i++) right &= values[i] == min(i, R) + 1 + min(N - 1 - i, R);
    puts(right ? "PASS" : "FAIL");
    return !right;
}
