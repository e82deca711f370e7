// Faults in the user's code and in a framework's. The argument picks one.
#include "third_party/framework.cuh"

#include <string>

struct Overrun {
    int *out;
    __device__ void operator()(int i) const { atomicAdd(&out[i], 1); }
};

struct Collide {
    int *out;
    __device__ void operator()(int i) const {
        if (i == 0) out[1] = out[0];
        if (i == 40) framework_store(out, 0);
    }
};

__global__ void branch(const int *in, int *out) {
    if (framework_load(in) > 0) atomicAdd(out, 1);
}

__global__ void diverge() {
    if (threadIdx.x >= 32)
        __syncthreads();
    else
        framework_barrier();
}

int main(int, char **argv) {
    int *out;
    cudaMalloc(&out, 16 * sizeof(int));
    cudaMemset(out, 0, 16 * sizeof(int));
    std::string fault = argv[1];
    if (fault == "user-overrun") for_each<<<1, 17>>>(Overrun{out});
    if (fault == "shared-race") for_each<<<1, 64>>>(Collide{out});
    if (fault == "framework-overrun") framework_fill<<<1, 17>>>(out);
    if (fault == "framework-race") framework_collide<<<1, 64>>>(out);
    int *unwritten;
    cudaMalloc(&unwritten, sizeof(int));
    if (fault == "user-branch") branch<<<1, 1>>>(unwritten, out);
    if (fault == "shared-barrier") diverge<<<1, 64>>>();
    cudaDeviceSynchronize();
}
