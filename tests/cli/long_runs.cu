// Runs that take long, or take much memory.
#include <cstdio>
#include <string>
#include <sys/resource.h>
#include <unistd.h>

__global__ void fill(int *out) { out[threadIdx.x] = 1; }

__global__ void churn(unsigned *out, int last) {
    unsigned value = threadIdx.x;
    for (int i = 0; i < 20000; i++) value = value * value + i;
    if (blockIdx.x == 0 && threadIdx.x <= last) out[threadIdx.x] = value;
}

int main(int argc, char **argv) {
    int *out;
    cudaMalloc(&out, 16 * sizeof(int));
    for (int i = 1; i < argc; i++) {
        std::string step = argv[i];
        printf("%s\n", argv[i]);
        if (step == "launch") fill<<<1, 16>>>(out);
        if (step == "overrun") fill<<<1, 17>>>(out);
        if (step == "bad-call") cudaSetDevice(99);
        if (step == "endless-overrun") churn<<<1 << 30, 32>>>((unsigned *)out, 16);
        if (step == "clear") {
            const size_t size = (size_t)2 << 30;
            char *large, byte = 0;
            cudaMalloc(&large, size);
            for (size_t at : {(size_t)3, size / 2 + 5000, size - 1}) cudaMemset(large + at, 1, 1);
            cudaMemset(large + 1, 0, size - 1);
            for (size_t at : {(size_t)3, size / 2 + 5000, size - 1})
                if (cudaMemcpy(&byte, large + at, 1, cudaMemcpyDeviceToHost) || byte) return 1;
            rusage usage;
            getrusage(RUSAGE_SELF, &usage);
            printf("%ld\n", usage.ru_maxrss >> 10);
        }
    }
    cudaDeviceSynchronize();
}
