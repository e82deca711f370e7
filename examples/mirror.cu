// A missing barrier whose effect depends on timing, which a printf that never prints can change.
#include <cstdio>

constexpr int N = 512;

__global__ void mirror_powers(const unsigned *in, unsigned *out, bool verbose) {
    __shared__ unsigned power[N];
    int t = threadIdx.x;
    unsigned value = 1;
    for (int i = 0; i < t / 32; i++) value *= in[t];
    power[t] = value;
    if (verbose) printf("thread %d has %u\n", t, value);
#ifdef FIXED
    __syncthreads();
#endif
    out[t] = power[N - 1 - t];
}

int main(int argc, char **) {
    unsigned in[N], want[N], got[N], *d_in, *d_out;
    for (int t = 0; t < N; t++) {
        in[t] = t + 2;
        want[N - 1 - t] = 1;
        for (int i = 0; i < t / 32; i++) want[N - 1 - t] *= in[t];
    }
    cudaMalloc(&d_in, sizeof in);
    cudaMalloc(&d_out, sizeof got);
    cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice);
    mirror_powers<<<1, N>>>(d_in, d_out, argc > 1);
    cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost);
    cudaFree(d_in);
    cudaFree(d_out);
    bool right = true;
    for (int t = 0; t < N; t++) right &= got[t] == want[t];
    puts(right ? "PASS" : "FAIL");
    return !right;
}
