// Launches that cannot run, and kernels that fail.
#include "scenario.h"

#include <cassert>

__global__ void fill(int *out) { out[threadIdx.x] = 1; }
__global__ void idle() {}
__global__ void __launch_bounds__(128) bounded() {}

// says: 1024
// never says: uninitialized
BUG(block_too_large) {
    int *out = unwritten(1025);
    fill<<<1, fixed ? 1024 : 1025>>>(out); // expect block_too_large: invalid-launch
    CHECK(cudaGetLastError() == (fixed ? cudaSuccess : cudaErrorInvalidValue));
    downloaded(out, 1024);
}

// says: 64
BUG(block_too_deep) {
    idle<<<1, dim3(1, 1, fixed ? 64 : 65)>>>(); // expect block_too_deep: invalid-launch
}

// says: 65535
BUG(grid_too_tall) {
    idle<<<dim3(1, fixed ? 65535 : 65536), 1>>>(); // expect grid_too_tall: invalid-launch
}

BUG(empty_grid) { idle<<<fixed, 1>>>(); } // expect empty_grid: invalid-launch

// says: __launch_bounds__
BUG(past_bounds) { bounded<<<1, fixed ? 128 : 256>>>(); } // expect past_bounds: invalid-launch

// says: cudaFuncSetAttribute
BUG(shared_needs_opt_in) {
    if (fixed) cudaFuncSetAttribute(idle, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 16);
    idle<<<1, 1, 1 << 16>>>(); // expect shared_needs_opt_in: invalid-launch
}

// options: --device=t4
OK(shared_limit_is_the_profiles) {
    cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, 0);
    CHECK(properties.sharedMemPerBlockOptin == 65536 && properties.multiProcessorCount == 40);
}

__global__ void hungry(float *data) {
    float held[96];
#pragma unroll
    for (int i = 0; i < 96; i++) held[i] = data[i * 1024 + threadIdx.x];
    for (int round = 0; round < data[96 * 1024]; round++) {
#pragma unroll
        for (int i = 0; i < 96; i++) held[i] = held[i] * held[(i + 1) % 96] + 1;
    }
#pragma unroll
    for (int i = 0; i < 96; i++) data[i * 1024 + threadIdx.x] = held[i];
}

// options: --device=t4
// says: registers
BUG(too_many_registers) {
    float *data = filled<float>(97 * 1024);
    hungry<<<1, fixed ? 256 : 1024>>>(data); // expect too_many_registers: invalid-launch
}

BUG(cooperative_grid_too_large) {
    dim3 grid(fixed ? 132 : 100000);
    // clang-format off
    cudaLaunchCooperativeKernel((void *)idle, grid, 256, nullptr); // expect cooperative_grid_too_large: invalid-launch
    // clang-format on
}

BUG(destroyed_stream) {
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    if (!fixed) cudaStreamDestroy(stream);
    idle<<<1, 1, 0, stream>>>(); // expect destroyed_stream: invalid-launch|api-error
}

__global__ void insist(int limit) { assert(threadIdx.x < limit); } // expect assertion: assert

// says: threadIdx.x < limit
BUG(assertion) {
    insist<<<1, 8>>>(fixed ? 8 : 7);
    CHECK(cudaDeviceSynchronize() == (fixed ? cudaSuccess : cudaErrorAssert));
}

// options: --devices=2
BUG(peer_not_enabled) {
    cudaSetDevice(1);
    int *out = unwritten(1);
    cudaSetDevice(0);
    if (fixed) cudaDeviceEnablePeerAccess(1, 0);
    fill<<<1, 1>>>(out); // expect peer_not_enabled: out-of-bounds "cudaDeviceEnablePeerAccess"
}
