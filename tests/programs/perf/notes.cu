// Notes on copies, occupancy and divergence. Each twin is ideal, and gets none.
#include "scenario.h"

__global__ void sum(const int *in, int *total, int n) {
    int own = 0;
    for (int i = threadIdx.x; i < n; i += blockDim.x) own += in[i];
    atomicAdd(total, own);
}

// options: --perf
// says: 657
BUG(never_read) {
    int *in = unwritten(1681), *total = unwritten(1), host[1681] = {};
    cudaMemset(total, 0, sizeof(int));
    cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice); // expect never_read: unread-data
    sum<<<1, 1024>>>(in, total, fixed ? 1681 : 1024);
}

// options: --perf
// says: already has, in 9 of 10 calls
BUG(uploaded_again) {
    int *in = unwritten(1024), *total = unwritten(1), host[1024] = {1};
    cudaMemset(total, 0, sizeof(int));
    for (int round = 0; round < 10; round++) {
        if (!round || !fixed)
            cudaMemcpy(in, host, 4096, cudaMemcpyDefault); // expect uploaded_again: transfer
        sum<<<1, 1024>>>(in, total, 1024);
    }
}

__global__ void idle() {}

// options: --perf
BUG(small_blocks) { idle<<<10000, fixed ? 256 : 32>>>(); } // expect small_blocks: occupancy

__global__ void alternate(int *out, int run) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i / run % 2) { // expect lanes_alternate: divergence
        for (int round = 0; round < 100; round++) atomicAdd(out, round);
    }
}

// options: --perf
BUG(lanes_alternate) {
    int *out = unwritten(1);
    cudaMemset(out, 0, sizeof(int));
    alternate<<<1, 1024>>>(out, fixed ? 32 : 1);
}
