// The host's accesses to pinned, registered and managed memory that unfinished work is using.
#include "scenario.h"

#include <atomic>
#include <chrono>
#include <csetjmp>
#include <csignal>
#include <fstream>
#include <mutex>
#include <pthread.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

constexpr int PAGE = 1024; // ints

template <class T = int> T *managed(size_t count) {
    T *data;
    CHECK(cudaMallocManaged(&data, count * sizeof(T)) == cudaSuccess);
    memset(data, 0, count * sizeof(T));
    return data;
}

static int *pinned(size_t count) {
    int *data;
    CHECK(cudaMallocHost(&data, count * sizeof(int)) == cudaSuccess);
    memset(data, 0, count * sizeof(int));
    return data;
}

__global__ void set(int *out, int stride = 1) {
    out[(blockIdx.x * blockDim.x + threadIdx.x) * stride] = 7;
}

__global__ void copy(int *to, const int *from) { to[threadIdx.x] = from[threadIdx.x]; }

// says: the host reads byte 8 here
// each: --threads=1
// each: --plain-paths
BUG(between_the_bytes) {
    volatile int *data = managed(64);
    set<<<1, 32>>>((int *)data, 2);
    for (int i = 1; i < 64; i += 2) data[i] = data[i] + 1;
    if (fixed) cudaDeviceSynchronize();
    CHECK(data[2] == 7); // expect between_the_bytes: stream-race
}

BUG(wide_read) {
    int *data = managed(64);
    set<<<1, 1>>>(data + 3);
    CHECK(*(volatile long *)(data + (fixed ? 4 : 2)) >= 0); // expect wide_read: stream-race
}

BUG(long_copy) {
    int *data = pinned(16 * PAGE);
    std::vector<int> out(16 * PAGE);
    set<<<1, 32>>>(data + 9 * PAGE + 100);
    size_t count = 9 * PAGE + (fixed ? 100 : 500);
    memcpy(out.data(), data, count * sizeof(int)); // expect long_copy: stream-race
}

BUG(input_changed) {
    int *in = pinned(64), *out = unwritten(32);
    copy<<<1, 32>>>(out, in);
    CHECK(in[5] == 0);
    in[fixed ? 32 : 31] = 1; // expect input_changed: stream-race
}

BUG(waited_for_the_other_stream) {
    int *data = pinned(2);
    cudaStream_t streams[2];
    for (int i = 0; i < 2; i++) cudaStreamCreate(&streams[i]);
    for (int i = 0; i < 2; i++) set<<<1, 1, 0, streams[i]>>>(data + i);
    cudaStreamSynchronize(streams[0]);
    CHECK(data[fixed ? 0 : 1] == 7); // expect waited_for_the_other_stream: stream-race
}

BUG(after_very_many_slots) {
    int *slots = pinned(3000), *value = filled(1, 7);
    for (int i = 0; i < 3000; i++) cudaMemcpyAsync(slots + i, value, 4, cudaMemcpyDeviceToHost);
    if (fixed) cudaDeviceSynchronize();
    CHECK(slots[100] == 7); // expect after_very_many_slots: stream-race
}

__global__ void set_each(int **nodes) { *nodes[blockIdx.x] = 7; }

// More than the process has mappings for.
BUG(very_many_allocations) {
    std::vector<int *> nodes(40000);
    for (int *&node : nodes) node = managed(1);
    set_each<<<nodes.size(), 1>>>(uploaded(nodes));
    if (fixed) cudaDeviceSynchronize();
    CHECK(*nodes[9000] == 7); // expect very_many_allocations: stream-race
    cudaDeviceSynchronize();
    for (int *node : nodes) CHECK(*node == 7 && cudaFree(node) == cudaSuccess);
}

// says: had changed it
BUG(hot_loop) {
    volatile int *data = pinned(PAGE);
    int *out = unwritten(32);
    auto start = std::chrono::steady_clock::now();
    for (int round = 0; round < 200; round++) {
        copy<<<1, 32>>>(out, (int *)data); // expect hot_loop: stream-race
        for (int i = 0; i < 50000; i++) data[32 + i % 900] = i;
        if (!fixed && round == 100) data[3] = 1;
        cudaDeviceSynchronize();
    }
    CHECK(std::chrono::steady_clock::now() - start < std::chrono::seconds(15));
}

BUG(text) {
    char *text = managed<char>(64);
    strcpy(text + 32, "ready");
    set<<<1, 1>>>((int *)text);
    puts(fixed ? text + 32 : text); // expect text: stream-race
}

BUG(registered_from_its_first_byte) {
    std::vector<int> host(256 * PAGE);
    int *device = filled(32, 7), *out = unwritten(32);
    cudaHostRegister(host.data(), host.size() * sizeof(int), 0);
    cudaMemcpyAsync(host.data(), device, 128, cudaMemcpyDeviceToHost);
    copy<<<1, 32>>>(out, host.data());
    CHECK(host[32] == 0);
    if (fixed) cudaDeviceSynchronize();
    CHECK(host[0] == 7); // expect registered_from_its_first_byte: stream-race
    CHECK(first(out) == 7 && cudaHostUnregister(host.data()) == cudaSuccess);
}

BUG(registered_on_a_shared_page) {
    int host[32] = {}, *out = unwritten(32);
    cudaHostRegister(host, sizeof host, 0);
    copy<<<1, 32>>>(out, host); // expect registered_on_a_shared_page: stream-race
    if (fixed) cudaDeviceSynchronize();
    host[3] = 1;
    cudaHostUnregister(host);
}

BUG(registered_and_freed) {
    int *host = (int *)malloc(1 << 20);
    cudaHostRegister(host, 1 << 20, 0);
    set<<<64, 1024>>>(host);
    if (fixed) cudaHostUnregister(host);
    free(host); // expect registered_and_freed: stream-race
}

// options: --threads=4
OK(kernels_on_watched_registered_memory) {
    int *host = (int *)aligned_alloc(4096, 256 * 4096);
    cudaHostRegister(host, 256 * 4096, 0);
    for (int i = 0; i < 8; i++) set<<<256, 1024>>>(host);
    cudaDeviceSynchronize();
    CHECK(host[100 * PAGE] == 7);
}

// says: the host reads a pinned buffer
BUG(system_calls) {
    int *data = pinned(PAGE), ends[2];
    CHECK(pipe(ends) == 0);
    set<<<1, 32>>>(data + 32);
    iovec parts[] = {{data, 64}, {data + 64, 64}};
    CHECK(writev(ends[1], parts, 2) == 128);
    CHECK(read(ends[0], data, 4096) == 128);
    CHECK(write(ends[1], data, fixed ? 128 : 132) >= 128); // expect system_calls: stream-race
}

BUG(streams_of_the_library) {
    int *data = managed(64 * PAGE);
    FILE *file = tmpfile();
    set<<<1, 32>>>(data + 63 * PAGE + 512);
    size_t count = 63 * PAGE + 512;
    CHECK(fwrite(data, 4, count, file) == count);
    rewind(file);
    CHECK(fread(data, 4, count, file) == count);
    std::ofstream out("/dev/null");
    out.write((char *)data, 4 * (count + !fixed)); // expect streams_of_the_library: stream-race
    CHECK(out.good());
}

static sigjmp_buf recovery;
static volatile int signals;

OK(own_handlers) {
    volatile int *data = managed(64);
    struct sigaction action = {}, before;
    action.sa_handler = [](int) { signals = signals + 1, siglongjmp(recovery, 1); };
    CHECK(sigaction(SIGSEGV, &action, &before) == 0 && before.sa_handler == SIG_DFL);
    CHECK(signal(SIGTRAP, [](int) { signals = signals + 10; }) == SIG_DFL);
    set<<<1, 32>>>((int *)data);
    for (int round = 0; round < 2; round++) {
        data[40] = 1;
        if (!sigsetjmp(recovery, 1)) *(volatile int *)16 = 1;
        raise(SIGTRAP);
    }
    CHECK(signals == 22 && sigaction(SIGSEGV, nullptr, &before) == 0);
    CHECK(before.sa_handler == action.sa_handler);
}

BUG(small_alternate_stack) {
    static char room[16 << 10];
    stack_t stack = {room, 0, sizeof room};
    struct sigaction action = {};
    action.sa_handler = [](int) { _exit(3); };
    action.sa_flags = SA_ONSTACK;
    int *data = managed(64);
    CHECK(sigaltstack(&stack, nullptr) == 0 && sigaction(SIGSEGV, &action, nullptr) == 0);
    set<<<1, 32>>>(data);
    CHECK(data[fixed ? 32 : 31] >= 0); // expect small_alternate_stack: stream-race
}

__global__ void overrun(int *out, int count) {
    if (threadIdx.x < count) out[threadIdx.x] = 1; // expect small_thread: out-of-bounds
}

static void *work_with_all_signals_blocked(void *fixed) {
    sigset_t all, now;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    int *data = managed(64);
    overrun<<<1, 64>>>(unwritten(32), fixed ? 32 : 33);
    set<<<1, 32>>>(data);
    CHECK(data[fixed ? 32 : 31] >= 0); // expect small_thread: stream-race
    pthread_sigmask(SIG_BLOCK, nullptr, &now);
    CHECK(sigismember(&now, SIGSEGV));
    return nullptr;
}

BUG(small_thread) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    CHECK(!pthread_create(&thread, &attributes, work_with_all_signals_blocked, (void *)fixed));
    pthread_join(thread, nullptr);
}

OK(threads_share_a_page) {
    int *data = pinned(PAGE);
    std::vector<std::thread> threads;
    for (int t = 0; t < 4; t++)
        threads.emplace_back([own = data + 64 * t] {
            FILE *file = tmpfile();
            cudaStream_t stream;
            cudaStreamCreate(&stream);
            for (int round = 0; round < 200; round++) {
                memset(own, 0, 128);
                set<<<1, 32, 0, stream>>>(own);
                for (int i = 32; i < 64; i++) own[i]++;
                cudaStreamSynchronize(stream);
                CHECK(own[31] == 7 && own[63] == round + 1 && write(fileno(file), own, 256) == 256);
            }
        });
    for (std::thread &thread : threads) thread.join();
}

// A thread that waits for a lock gives its address to Linux.
OK(lock_on_a_watched_page) {
    int *data = managed(PAGE);
    auto *lock = new (data + 512) std::mutex;
    lock->lock();
    set<<<1, 32>>>(data);
    std::thread waiter([&] { std::lock_guard held(*lock); });
    usleep(50000);
    lock->unlock();
    waiter.join();
}

OK(child_of_a_fork) {
    int *data = pinned(64), status = 0;
    set<<<1, 32>>>(data);
    if (!fork()) _exit(data[40] + (write(fileno(tmpfile()), data + 40, 4) != 4));
    CHECK(wait(&status) > 0 && status == 0);
}

__global__ void publish(int *result, volatile int *flag) {
    *result = 7;
    __threadfence_system();
    *flag = 1;
}

BUG(flag_not_read) {
    int *earlier = pinned(32), *data = pinned(2);
    volatile int *flag = data + 1;
    set<<<1, 32>>>(earlier);
    publish<<<1, 1>>>(data, flag);
    while (fixed && !*flag) {
    }
    CHECK(data[0] == 7); // expect flag_not_read: stream-race
    CHECK(!fixed || earlier[0] == 7);
}

BUG(flag_orders_streams) {
    int *data = filled(32), *other = filled(1), *out = unwritten(32);
    volatile int *flags = pinned(2);
    cudaStream_t streams[3];
    for (cudaStream_t &stream : streams) cudaStreamCreate(&stream);
    publish<<<1, 1, 0, streams[0]>>>(data, flags);
    publish<<<1, 1, 0, streams[1]>>>(other, flags + 1);
    while (!flags[fixed ? 0 : 1]) {
    }
    copy<<<1, 32, 0, streams[2]>>>(out, data); // expect flag_orders_streams: stream-race
}

__global__ void publish_and_linger(int *result, volatile int *flag, int *work) {
    *result = 7;
    __threadfence_system();
    *flag = 1;
    for (int i = 0; i < 100000; i++) atomicAdd(work, 1);
}

// The host function holds the kernel back until the host is polling.
OK(flag_set_beside_the_host) {
    int *data = pinned(1), *work = filled(1);
    volatile int *flag = pinned(1);
    cudaLaunchHostFunc(
        nullptr, [](void *) {}, nullptr);
    publish_and_linger<<<1, 1>>>(data, flag, work);
    while (!*flag) {
    }
    usleep(300000);
    CHECK(*data == 7);
}

OK(flag_read_by_another_thread) {
    int *data = pinned(1);
    volatile int *flag = pinned(1);
    std::atomic<bool> launched{false};
    std::thread reader([&] {
        while (!*flag || !launched) {
        }
        CHECK(*data == 7);
    });
    publish<<<1, 1>>>(data, flag);
    launched = true;
    reader.join();
}

__global__ void count(int *total) { atomicAdd(total, 1); }

BUG(counter_is_no_flag) {
    int *total = managed(1);
    count<<<2, 32>>>(total);
    if (fixed) cudaDeviceSynchronize();
    CHECK(*total == 64); // expect counter_is_no_flag: stream-race
}
