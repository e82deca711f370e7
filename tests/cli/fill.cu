// A library for the tests of the pytest plugin.
__global__ void fill(float *out, float divisor) { out[threadIdx.x] = 1 / divisor; }

extern "C" void run(int threads, float divisor) {
    float *out, result;
    cudaMalloc(&out, 32 * sizeof(float));
    fill<<<1, threads>>>(out, divisor);
    cudaMemcpy(&result, out, sizeof result, cudaMemcpyDeviceToHost);
    cudaFree(out);
}
