// Dynamic shared memory, shuffles, a local array and recursion.
#include <cstdio>

__device__ unsigned long long factorial(int n) {
    if (n <= 1) return 1;
    unsigned long long below = factorial(n - 1);
    return n * below;
}

__global__ void scan(const int *in, unsigned long long *out) {
    extern __shared__ int totals[];
    int t = threadIdx.x, lane = t % 32;
    int value = in[t];
    for (int distance = 1; distance < 32; distance *= 2) {
        int other = __shfl_up_sync(~0u, value, distance);
        if (lane >= distance) value += other;
    }
    if (lane == 31) totals[t / 32] = value;
    __syncthreads();
    short digits[4];
    for (int d = 0, rest = value; d < 4; d++, rest /= 10) digits[d] = rest % 10;
    bool second = t >= 32;
    int *first = &totals[0];
    unsigned long long big = factorial(digits[0] + 10);
    out[t] = big + (second ? *first : 0);
}

int main() {
    int in[64], *d_in;
    unsigned long long out[64], *d_out;
    for (int i = 0; i < 64; i++) in[i] = i * i % 97;
    cudaMalloc(&d_in, sizeof in);
    cudaMalloc(&d_out, sizeof out);
    cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice);
    scan<<<1, 64, 2 * sizeof(int)>>>(d_in, d_out);
    cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost);
    printf("%llu\n", out[40]);
}
