// Does what each of its arguments says, in order.
#include <cassert>
#include <csignal>
#include <cstdio>
#include <string>
#include <unistd.h>

__global__ void fill(int *out) {
    out[threadIdx.x] = threadIdx.x; // <b>the overrun</b> & "more" </script>
}

__global__ void collide(int *out) {
    __shared__ int slots[64];
    slots[threadIdx.x] = threadIdx.x;
    out[threadIdx.x % 16] = slots[threadIdx.x] + blockIdx.x;
}

__global__ void last_wins(int *out, bool atomic) {
    if (atomic)
        atomicMax(out, blockIdx.x);
    else
        *out = blockIdx.x;
}

__global__ void add_up(float *sum) { atomicAdd(sum, 1.0f / (1 + threadIdx.x + 64 * blockIdx.x)); }

__global__ void forever(unsigned *out) {
    for (unsigned i = 0; i != 1; i += 2) atomicAdd(out, i);
}

__global__ void tile(int *out) {
    __shared__ int column[32][32];
    column[threadIdx.x][0] = 1;
    __syncthreads();
    out[threadIdx.x % 16] = column[0][0];
}

__global__ void asserts(int *out) { assert(*out == 1); }

__global__ void hangs(volatile int *out) {
    while (!*out) continue;
}

int main(int argc, char **argv) {
    int *out, host[16];
    cudaMalloc(&out, sizeof host);
    for (int i = 1; i < argc; i++) {
        std::string step = argv[i];
        if (step == "unwritten") cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
        cudaMemset(out, 0, sizeof host);
        if (step == "launch") fill<<<1, 16>>>(out);
        if (step == "overrun") fill<<<1, 17>>>(out);
        if (step == "race") collide<<<1, 64>>>(out);
        if (step == "banks") tile<<<1, 16>>>(out);
        if (step == "bad-call") cudaSetDevice(99);
        if (step == "crash") raise(SIGSEGV);
        if (step == "kill") raise(SIGKILL);
        if (step == "_exit") _exit(0);
        if (step == "refused") fill<<<1, 2000>>>(out);
        if (step == "assert") asserts<<<1, 1>>>(out);
        if (step == "hang") hangs<<<1, 1>>>(out);
        if (step == "nobody" && setuid(65534)) return 1;
        if (step == "gigabyte") cudaMalloc(&out, 1 << 30);
        if (step == "streams") {
            cudaStream_t other;
            cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
            fill<<<1, 16, 0, other>>>(out);
        }
        if (step == "last-wins" || step == "highest-wins" || step == "floats") {
            if (step == "floats")
                add_up<<<16, 64>>>((float *)out);
            else
                last_wins<<<8, 1>>>(out, step == "highest-wins");
            cudaMemcpy(host, out, sizeof(int), cudaMemcpyDeviceToHost);
            printf("%d\n", host[0]);
        }
        if (step == "forever") {
            puts("looping"), fflush(stdout);
            forever<<<1, 1>>>((unsigned *)out);
        }
        if (step == "echo") {
            fill<<<1, 1>>>(out);
            while (++i < argc) printf("%s|", argv[i]);
            for (int c; (c = getchar()) != EOF;) putchar(c);
            return 7;
        }
    }
    cudaDeviceSynchronize();
}
