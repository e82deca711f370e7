// Dynamic parallelism.
// nvcc: -rdc=true
// also: -G
#include "scenario.h"

__global__ void add(int *data, int amount) {
    data[threadIdx.x] += amount; // expect child_overruns: out-of-bounds
}

__global__ void parent(int *data, int threads, int *status) {
    // clang-format off
    // expect child_overruns: out-of-bounds
    // expect child_too_wide: invalid-launch
    add<<<1, threads>>>(data, 1);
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

__global__ void touches_around_child(int *data, bool after) {
    data[0] = 1;
    add<<<1, 1>>>(data, 1);
    data[after ? 0 : 1] = 5; // expect parent_races_child: stream-race "cudaStreamTailLaunch"
}

BUG(parent_races_child) { touches_around_child<<<1, 1>>>(filled(2), !fixed); }

__global__ void child_for_each_block(int *data) {
    data[blockIdx.x * blockDim.x + threadIdx.x] = 1;
    __syncthreads();
    if (!threadIdx.x) add<<<1, blockDim.x>>>(data + blockIdx.x * blockDim.x, 1);
}

OK(each_block_fills_its_childs_data) {
    int *data = unwritten(64 * 64);
    child_for_each_block<<<64, 64>>>(data);
    CHECK(downloaded(data, 64 * 64) == std::vector<int>(64 * 64, 2));
}

__global__ void raise(volatile int *flag) { *flag = 1; }

__global__ void waits_for_child(volatile int *flag) {
    raise<<<1, 1>>>(flag);
    while (!*flag) continue;
}

OK(parent_overlaps_child) {
    waits_for_child<<<1, 1>>>(filled(1));
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
}

// The later launch is issued before the child exists.
OK(stream_follows_children_of_queued_parent) {
    int *data = filled(8), *status = filled(1);
    cudaLaunchHostFunc(
        0, [](void *) {}, nullptr);
    parent<<<1, 1>>>(data, 8, status);
    add<<<1, 8>>>(data, 1);
    CHECK(first(data) == 2);
}
