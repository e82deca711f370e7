// A correct XOR kernel reads rows that were never uploaded: the copy counts words as bytes.
#include <cstdio>
#include <vector>

constexpr int ROWS = 17, WIDTH = 16384, THREADS = 512;

__global__ void xor_rows(const unsigned *in, unsigned *out) {
    __shared__ unsigned parity[THREADS];
    int column = blockIdx.x * THREADS + threadIdx.x;
    parity[threadIdx.x] = 0;
    for (int row = 0; row < ROWS; row++) {
        __syncthreads();
        parity[threadIdx.x] ^= in[row * WIDTH + column];
    }
    out[column] = parity[threadIdx.x];
}

int main() {
    std::vector<unsigned> in(ROWS * WIDTH), want(WIDTH), got(WIDTH);
    for (int i = 0; i < ROWS * WIDTH; i++) want[i % WIDTH] ^= in[i] = i % 251;
    unsigned *d_in, *d_out;
    cudaMalloc(&d_in, in.size() * sizeof(unsigned));
    cudaMalloc(&d_out, WIDTH * sizeof(unsigned));
#ifdef FIXED
    cudaMemcpy(d_in, in.data(), in.size() * sizeof(unsigned), cudaMemcpyHostToDevice);
#else
    cudaMemcpy(d_in, in.data(), in.size(), cudaMemcpyHostToDevice);
#endif
    xor_rows<<<WIDTH / THREADS, THREADS>>>(d_in, d_out);
    cudaMemcpy(got.data(), d_out, WIDTH * sizeof(unsigned), cudaMemcpyDeviceToHost);
    cudaFree(d_in);
    cudaFree(d_out);
    puts(got == want ? "PASS" : "FAIL");
    return got != want;
}
