// Dynamic parallelism.
// nvcc: -rdc=true
// also: -G
#include "scenario.h"

__global__ void add(int *data, int amount) {
    data[threadIdx.x] += amount; // expect child_overruns: out-of-bounds
}

__global__ void parent(int *data, int threads, int *status) {
    // clang-format off
    add<<<1, threads>>>(data, 1); // expect child_overruns: out-of-bounds // expect child_too_wide: invalid-launch
    // clang-format on
    *status = cudaGetLastError() * 100 + cudaGetLastError();
}

BUG(child_overruns) { parent<<<1, 1>>>(filled(8), fixed ? 8 : 9, filled(1)); }

BUG(child_too_wide) {
    int *status = filled(1);
    parent<<<1, 1>>>(filled(1025), fixed ? 1024 : 1025, status);
    CHECK(first(status) == (fixed ? 0 : cudaErrorInvalidConfiguration * 100));
}

__global__ void siblings(int *data, bool wait) {
    cudaStream_t a, b;
    cudaEvent_t done;
    cudaStreamCreateWithFlags(&a, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&b, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&done, cudaEventDisableTiming);
    add<<<1, 8, 0, a>>>(data, 1); // expect siblings_race: stream-race
    cudaEventRecord(done, a);
    if (wait) cudaStreamWaitEvent(b, done, 0);
    add<<<1, 8, 0, b>>>(data, 2);
    cudaStreamDestroy(a), cudaStreamDestroy(b), cudaEventDestroy(done);
}

BUG(siblings_race) {
    int *data = filled(8);
    siblings<<<1, 1>>>(data, fixed);
    CHECK(!fixed || first(data) == 3);
}

__global__ void append(int *digits, int digit) { *digits = *digits * 10 + digit; }

__global__ void descend(int *digits, int depth) {
    append<<<1, 1, 0, cudaStreamTailLaunch>>>(digits, depth);
    if (depth < 3) descend<<<1, 1, 0, cudaStreamFireAndForget>>>(digits, depth + 1);
}

// says: are not checked
OK(tail_launches_wait_for_descendants) {
    int *digits = filled(1);
    descend<<<1, 1>>>(digits, 1);
    CHECK(first(digits) == 321);
}

__global__ void stage(int *data) {
    cudaMemsetAsync(data, 0, 4);
    add<<<1, 1>>>(data, 1);
    cudaMemcpyAsync(data + 1, data, 4, cudaMemcpyDeviceToDevice);
}

OK(copies_in_order) {
    int *data = unwritten(2);
    stage<<<1, 1>>>(data);
    CHECK(first(data + 1) == 1);
}
