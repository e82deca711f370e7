// The host's own accesses and questions while a real driver runs the work.
#include "scenario.h"

#include <unistd.h>

constexpr int N = 32;

__global__ void produce(int *out) { out[threadIdx.x] = 7; }

__global__ void consume(const int *in, int *out) {
    out[threadIdx.x] = in[threadIdx.x]; // expect asks_once, host_function: stream-race
}

int *pinned() {
    int *memory;
    cudaMallocHost(&memory, 2 * N * sizeof(int));
    return memory;
}

BUG(early_read) {
    int *result = pinned();
    produce<<<1, N>>>(result);
    result[N] = 1;
    if (fixed) cudaDeviceSynchronize();
    CHECK(((volatile int *)result)[N / 2] == 7); // expect early_read: stream-race
}

BUG(early_refill) {
    int *input = pinned(), *data = unwritten(N);
    for (int turn = 0; turn < 2; turn++) {
        for (int i = 0; i < N; i++) input[i] = turn; // expect early_refill: stream-race
        cudaMemcpyAsync(data, input, N * sizeof(int), cudaMemcpyHostToDevice);
        cudaMemcpyAsync(unwritten(N), input, N * sizeof(int), cudaMemcpyHostToDevice);
        if (fixed) cudaStreamSynchronize(nullptr);
    }
    cudaFreeHost(input);
}

OK(system_call_beside_a_copy) {
    int *result = pinned(), ends[2];
    cudaMemcpyAsync(result, filled(N), N * sizeof(int), cudaMemcpyDeviceToHost);
    CHECK(!pipe(ends) && write(ends[1], "abcd", 4) == 4 && read(ends[0], result + N, 4) == 4);
    cudaDeviceSynchronize();
}

template <class Between> void in_two_streams(Between between) {
    int *data = filled(N), *out = unwritten(N);
    cudaStream_t a, b;
    cudaStreamCreate(&a);
    cudaStreamCreate(&b);
    consume<<<1, N>>>(data, out);
    cudaDeviceSynchronize();
    produce<<<1, N, 0, a>>>(data);
    between(a);
    consume<<<1, N, 0, b>>>(data, out);
    cudaDeviceSynchronize();
}

BUG(asks_once) {
    in_two_streams([=](cudaStream_t stream) {
        while (cudaStreamQuery(stream) == cudaErrorNotReady && fixed) continue;
    });
}

BUG(host_function) {
    in_two_streams([=](cudaStream_t stream) {
        static volatile bool ran;
        cudaLaunchHostFunc(
            stream, [](void *) { ran = true; }, nullptr);
        while (fixed && !ran) usleep(100);
    });
}

BUG(pitched) {
    int *rows;
    size_t pitch;
    cudaMallocPitch(&rows, &pitch, N * sizeof(int), 2);
    cudaMemset(rows, 0, (2 + !fixed) * pitch); // expect pitched: out-of-bounds
}
