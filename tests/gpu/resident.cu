// Kernels that wait for the host or for another stream while a real driver runs the other work.
#include "scenario.h"

#include <cuda/atomic>
#include <unistd.h>

constexpr int N = 32, ROUNDS = 3;

using Flag = cuda::atomic_ref<int, cuda::thread_scope_system>;

struct Mailbox {
    int asked, answered, value;
};

__host__ __device__ void await(int &flag, int value) {
    while (Flag(flag).load(cuda::memory_order_acquire) < value) continue;
}

__host__ __device__ void post(int &flag, int value) {
    Flag(flag).store(value, cuda::memory_order_release);
}

template <class T> T *pinned() {
    T *memory;
    cudaMallocHost(&memory, sizeof(T));
    *memory = {};
    return memory;
}

cudaStream_t new_stream() {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    return stream;
}

__global__ void serve(Mailbox *box, int *log) {
    for (int round = 1; round <= ROUNDS; round++) {
        // expect host_waits_first, copy_waits_first: deadlock
        while (Flag(box->asked).load(cuda::memory_order_acquire) < round) continue;
        box->value *= 2;
        log[round - 1] += box->value; // expect overrun_in_last_round: out-of-bounds
        post(box->answered, round);
    }
}

void ask(Mailbox *box, int round) {
    box->value = round;
    post(box->asked, round);
    await(box->answered, round);
    CHECK(box->value == 2 * round);
}

void ask_all(Mailbox *box) {
    for (int round = 1; round <= ROUNDS; round++) ask(box, round);
}

int *zeroed(int count) {
    int *memory = unwritten(count);
    cudaMemset(memory, 0, count * sizeof(int));
    cudaDeviceSynchronize();
    return memory;
}

int value_at(const int *address) {
    int value = 0;
    cudaMemcpy(&value, address, sizeof value, cudaMemcpyDeviceToHost);
    return value;
}

BUG(overrun_in_last_round) {
    Mailbox *box = pinned<Mailbox>();
    int *log = zeroed(ROUNDS - !fixed);
    serve<<<1, 1>>>(box, log);
    ask_all(box);
    CHECK(value_at(log + 1) == 4);
}

BUG(host_waits_first) {
    Mailbox *box = pinned<Mailbox>();
    serve<<<1, 1>>>(box, zeroed(ROUNDS));
    if (fixed) ask_all(box);
    cudaDeviceSynchronize();
}

BUG(copy_waits_first) {
    Mailbox *box = pinned<Mailbox>();
    int *log = zeroed(ROUNDS);
    serve<<<1, 1>>>(box, log);
    if (fixed) ask_all(box);
    value_at(log);
}

__global__ void add_up(int *log) { log[0] += log[1] + log[2]; }

OK(work_behind_it) {
    Mailbox *box = pinned<Mailbox>();
    int *log = zeroed(ROUNDS), *before = pinned<int>(), *after = pinned<int>();
    add_up<<<1, 1>>>(log); // a card would wait for the first kernel before it loaded this one
    cudaDeviceSynchronize();
    cudaStream_t stream = new_stream();
    serve<<<1, 1, 0, stream>>>(box, log);
    cudaMemcpyAsync(before, log + 2, sizeof(int), cudaMemcpyDeviceToHost, stream);
    cudaMemsetAsync(log + 1, 0, sizeof(int), stream);
    add_up<<<1, 1, 0, stream>>>(log);
    cudaMemcpyAsync(after, log, sizeof(int), cudaMemcpyDeviceToHost, stream);
    usleep(20000);
    CHECK(cudaStreamQuery(stream) == cudaErrorNotReady);
    ask_all(box);
    cudaStreamSynchronize(stream);
    CHECK(*before == 6 && *after == 8);
}

OK(copies_beside_it) {
    Mailbox *box = pinned<Mailbox>();
    int *log = zeroed(ROUNDS), *value = pinned<int>();
    cudaStream_t own = new_stream(), other = new_stream();
    serve<<<1, 1, 0, own>>>(box, log);
    for (int round = 1; round <= ROUNDS; round++) {
        *value = 100;
        cudaMemcpyAsync(log + round - 1, value, sizeof(int), cudaMemcpyHostToDevice, other);
        cudaStreamSynchronize(other);
        ask(box, round);
        cudaMemcpyAsync(value, log + round - 1, sizeof(int), cudaMemcpyDeviceToHost, other);
        cudaStreamSynchronize(other);
        CHECK(*value == 100 + 2 * round);
    }
    cudaStreamSynchronize(own);
}

// With `gives`, it hands the data over. Without, it takes it.
__global__ void hand_over(int *flag, int *data, bool gives) {
    if (gives) data[threadIdx.x] = 5;
    __syncthreads();
    if (!threadIdx.x) gives ? post(*flag, 1) : await(*flag, 1);
    __syncthreads();
    if (!gives) data[N + threadIdx.x] = data[threadIdx.x] + 1;
}

OK(two_streams) {
    int *flag = zeroed(1), *data = unwritten(2 * N);
    hand_over<<<1, N, 0, new_stream()>>>(flag, data, false);
    hand_over<<<1, N, 0, new_stream()>>>(flag, data, true);
    cudaDeviceSynchronize();
    CHECK(value_at(data + N) == 6);
}

OK(released_by_a_copy) {
    int *flag = zeroed(1), *data = zeroed(2 * N), *one = pinned<int>();
    *one = 1;
    hand_over<<<1, N, 0, new_stream()>>>(flag, data, false);
    cudaMemcpyAsync(flag, one, sizeof(int), cudaMemcpyHostToDevice, new_stream());
    cudaDeviceSynchronize();
    CHECK(value_at(data + N) == 1);
}
