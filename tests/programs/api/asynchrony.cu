// Kernels that wait for the host or for each other, host functions, and what a query tells.
// nvcc: -arch=sm_90
#include "scenario.h"

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <fcntl.h>
#include <mutex>
#include <thread>
#include <unistd.h>

__global__ void wait_for(const volatile int *flag, int value) {
    // expect never_released, released_too_late, queued_behind, each_other: deadlock
    while (*flag < value) continue;
}

__global__ void count_until(const volatile int *flag, unsigned *spins) {
    unsigned count = 0;
    while (!*flag) count++;
    *spins = count | 1;
}

__global__ void work_until(const volatile int *flag, unsigned *tickets) {
    while (!*flag && atomicAdd(tickets, 1) != 0xffffffff) continue;
}

__global__ void set(volatile int *flag, int value) { *flag = value; }

__global__ void rally(volatile int *ball, int side) {
    for (int stroke = side; stroke < 200; stroke += 2) {
        while (*ball != stroke) continue;
        *ball = stroke + 1;
    }
}

__global__ void produce(int *data, int value) {
    data[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

__global__ void consume(const int *data, int *out) {
    // expect past_host_function, past_query, late_stream, behind_a_host_function: stream-race
    out[threadIdx.x] = data[threadIdx.x];
}

__global__ void say(int number) { printf("kernel %d, ", number); }

static cudaStream_t apart() {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    return stream;
}

static int *settled_zeros(int count) {
    int *data = filled(count);
    cudaDeviceSynchronize();
    return data;
}

static volatile int *host_flag() {
    int *flag;
    cudaMallocHost(&flag, sizeof(int));
    *flag = 0;
    return flag;
}

static void nothing(void *) {}

// each: --threads=1
// each: --threads=4
// each: --seed=1
OK(released_by_host) {
    volatile int *flag = host_flag(), *answer = host_flag();
    wait_for<<<40, 64>>>(flag, 1);
    set<<<1, 1>>>(answer, 7);
    CHECK(cudaStreamQuery(0) == cudaErrorNotReady && cudaStreamQuery(0) == cudaErrorNotReady);
    *flag = 1;
    while (!*answer) continue;
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
}

// each: --threads=4
// each: --seed=1
// each: --seed=2
OK(released_by_stream) {
    int *flag = settled_zeros(1);
    wait_for<<<8, 32, 0, apart()>>>(flag, 1);
    set<<<1, 1, 0, apart()>>>(flag, 1);
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
}

OK(released_by_host_function) {
    volatile int *flag = host_flag();
    cudaStream_t first = apart();
    wait_for<<<1, 1, 0, first>>>(flag, 1);
    cudaLaunchHostFunc(
        apart(), [](void *at) { *(volatile int *)at = 1; }, (void *)flag);
    CHECK(cudaStreamSynchronize(first) == cudaSuccess);
}

OK(released_by_slow_thread) {
    int *flag = settled_zeros(1);
    wait_for<<<1, 1, 0, apart()>>>(flag, 1);
    std::thread other([&] { usleep(800000), set<<<1, 1, 0, apart()>>>(flag, 1); });
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
    other.join();
}

OK(counts_while_it_waits) {
    volatile int *flag = host_flag();
    int *spins = filled(1);
    count_until<<<1, 1>>>(flag, (unsigned *)spins);
    *flag = 1;
    CHECK(first(spins));
}

OK(works_while_it_waits) {
    volatile int *flag = host_flag();
    work_until<<<2, 32>>>(flag, (unsigned *)filled(1));
    *flag = 1;
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
}

// each: --threads=1
// each: --seed=5
OK(kernels_take_turns) {
    int *ball = settled_zeros(1);
    rally<<<1, 1, 0, apart()>>>(ball, 1);
    rally<<<1, 1, 0, apart()>>>(ball, 0);
    CHECK(cudaDeviceSynchronize() == cudaSuccess && first(ball) == 200);
}

// A thread that waits for this one cannot help.
BUG(never_released) {
    int *flag = filled(1);
    std::thread([&] {
        wait_for<<<1, 1>>>(flag, !fixed);
        cudaDeviceSynchronize();
    }).join();
}

// says: it polls host memory, while the host waits for it in cudaDeviceSynchronize
BUG(released_too_late) {
    volatile int *flag = host_flag();
    wait_for<<<1, 1>>>(flag, 1);
    *flag = fixed;
    cudaDeviceSynchronize();
    *flag = 1;
}

// says: this cannot start before the kernel ends
BUG(queued_behind) {
    int *flag = settled_zeros(1);
    cudaStream_t stream = apart();
    wait_for<<<1, 1, 0, stream>>>(flag, 1);
    set<<<1, 1, 0, fixed ? apart() : stream>>>(flag, 1);
    cudaDeviceSynchronize();
}

// says: 1 kernel in other streams can go no further
// says: 1 error
BUG(each_other) {
    int *flags = settled_zeros(2);
    cudaStream_t streams[] = {apart(), apart()};
    for (int i = 0; i < 2; i++) {
        wait_for<<<1, 1, 0, streams[i]>>>(flags + i, !fixed || i);
        set<<<1, 1, 0, streams[i]>>>(flags + !i, 1);
    }
    cudaDeviceSynchronize();
}

BUG(left_waiting) {
    volatile int *flag = host_flag();
    wait_for<<<1, 1>>>(flag, 1); // expect left_waiting: incomplete "still waiting when the program"
    *flag = fixed;
}

// each: --threads=1
// each: --seed=1
BUG(past_host_function) {
    int *data = unwritten(32), *out = unwritten(32);
    cudaStream_t stream = apart();
    produce<<<1, 32, 0, stream>>>(data, 1);
    cudaLaunchHostFunc(stream, nothing, nullptr);
    if (fixed) cudaStreamSynchronize(stream);
    consume<<<1, 32, 0, apart()>>>(data, out);
    cudaDeviceSynchronize();
}

// It runs after the host has waited for the other, but was issued before.
BUG(behind_a_host_function) {
    int *data = settled_zeros(32), *out = unwritten(32);
    cudaStream_t one = apart(), other = apart();
    cudaLaunchHostFunc(one, nothing, nullptr);
    produce<<<1, 32, 0, one>>>(data, 1);
    consume<<<1, 32, 0, fixed ? one : other>>>(data, out);
    cudaStreamSynchronize(other);
    cudaDeviceSynchronize();
}

OK(told_by_host_function) {
    static std::mutex lock;
    static std::condition_variable changed;
    static int rounds;
    int *data = unwritten(32), *out = unwritten(32);
    cudaStream_t streams[] = {apart(), apart()};
    for (int round = 1; round <= 100; round++) {
        cudaStream_t stream = streams[round % 2];
        round % 2 ? produce<<<1, 32, 0, stream>>>(data, round)
                  : consume<<<1, 32, 0, stream>>>(data, out);
        cudaLaunchHostFunc(
            stream,
            [](void *) {
                std::lock_guard<std::mutex> held(lock);
                rounds++;
                changed.notify_one();
            },
            nullptr);
        std::unique_lock<std::mutex> held(lock);
        changed.wait(held, [&] { return rounds == round; });
    }
    CHECK(cudaDeviceSynchronize() == cudaSuccess && first(out) == 99);
}

OK(host_function_has_its_own_thread) {
    static std::atomic<bool> queued;
    static std::thread::id ran_on;
    cudaStreamAddCallback(
        0,
        [](cudaStream_t, cudaError_t, void *) {
            while (!queued) continue;
            ran_on = std::this_thread::get_id();
        },
        nullptr, 0);
    queued = true;
    cudaStreamSynchronize(0);
    CHECK(ran_on != std::thread::id() && ran_on != std::this_thread::get_id());
}

OK(queued_work_keeps_its_arguments) {
    int *data = unwritten(2), value = 5;
    cudaEvent_t start, stop, gone;
    for (cudaEvent_t *event : {&start, &stop, &gone}) cudaEventCreate(event);
    cudaStream_t stream = apart();
    cudaEventRecord(start, stream);
    cudaLaunchHostFunc(
        stream, [](void *) { usleep(20000); }, nullptr);
    cudaMemcpyAsync(data, &value, sizeof value, cudaMemcpyHostToDevice, stream);
    produce<<<1, 1, 0, stream>>>(data + 1, ++value);
    cudaEventRecord(gone, stream);
    cudaEventRecord(stop, stream);
    cudaEventDestroy(gone);
    cudaStreamDestroy(stream);
    float milliseconds;
    cudaEventSynchronize(stop);
    CHECK(cudaEventElapsedTime(&milliseconds, start, stop) == cudaSuccess && milliseconds >= 20);
    CHECK(first(data) == 5 && first(data + 1) == 6);
}

// each: --threads=1
// each: --seed=3
BUG(past_query) {
    int *data = settled_zeros(32), *out = unwritten(32);
    cudaStream_t stream = apart();
    produce<<<1, 32, 0, stream>>>(data, 1);
    while (cudaStreamQuery(stream) == cudaErrorNotReady && fixed) continue;
    consume<<<1, 32, 0, apart()>>>(data, out);
    cudaDeviceSynchronize();
}

OK(done_long_ago) {
    produce<<<1, 32>>>(unwritten(32), 1);
    usleep(150000);
    CHECK(cudaStreamQuery(0) == cudaSuccess);
}

// options: --seed=1
BUG(elapsed_too_soon) {
    cudaEvent_t start, stop;
    float milliseconds;
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    cudaEventRecord(start);
    produce<<<1, 32>>>(unwritten(32), 1);
    cudaEventRecord(stop);
    // expect elapsed_too_soon: api-error warning
    while (cudaEventElapsedTime(&milliseconds, start, stop) && fixed) continue;
}

BUG(late_stream) {
    int *data = settled_zeros(1 << 20), *out = unwritten(32);
    produce<<<1 << 12, 256>>>(data, 1);
    if (fixed) cudaDeviceSynchronize();
    consume<<<1, 32, 0, apart()>>>(data + 700000, out);
    cudaDeviceSynchronize();
}

// prints: host 1, kernel 1, host 2
OK(printed_at_the_wait) {
    say<<<1, 1>>>(1);
    printf("host 1, ");
    cudaDeviceSynchronize();
    printf("host 2\n");
}

// says: begins "kernel 2,
OK(never_printed) { say<<<1, 1>>>(2); }

BUG(pool_memory_freed_at_once) {
    int *data;
    cudaStream_t stream = apart();
    cudaMallocAsync(&data, 128, stream);
    produce<<<1, 32, 0, stream>>>(data, 1);
    if (fixed) cudaStreamSynchronize(stream);
    cudaFree(data); // expect pool_memory_freed_at_once: stream-race "does not wait"
}

OK(unused_pool_memory_freed_at_once) {
    int *data;
    cudaMallocAsync(&data, 128, apart());
    CHECK(cudaFree(data) == cudaSuccess);
}

// options: --devices=2
OK(peer_copy_orders_both_devices) {
    int *from = unwritten(32);
    produce<<<1, 32, 0, apart()>>>(from, 4);
    cudaSetDevice(1);
    int *to = unwritten(32), *out = unwritten(32);
    cudaMemcpyPeer(to, 1, from, 0, 128);
    consume<<<1, 32, 0, apart()>>>(to, out);
    cudaSetDevice(0);
    produce<<<1, 32>>>(from, 5);
}

static cudaGraphExec_t end_capture(cudaStream_t stream) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    return executable;
}

OK(graph_follows_its_last_launch) {
    int *data = unwritten(32);
    cudaStream_t stream = apart();
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    produce<<<1, 32, 0, stream>>>(data, 1);
    cudaLaunchHostFunc(stream, nothing, nullptr);
    cudaGraphExec_t executable = end_capture(stream);
    for (int i = 0; i < 3; i++) cudaGraphLaunch(executable, apart());
    cudaGraphExecDestroy(executable);
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
}

// A library may prepare a table for later nodes in a stream of its own.
BUG(escapes_capture) {
    int *data = unwritten(32), *table = unwritten(32), *out = unwritten(64);
    cudaStream_t stream = apart();
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    produce<<<1, 32, 0, apart()>>>(table, 1);
    consume<<<1, 32, 0, stream>>>(table, out);
    cudaMemsetAsync(data, 0, 128, fixed ? stream : 0); // expect escapes_capture: api-error warning
    consume<<<1, 32, 0, stream>>>(data, out + 32);
    cudaGraphExec_t executable = end_capture(stream);
    cudaDeviceSynchronize();
    cudaGraphLaunch(executable, stream);
}

BUG(clears_in_a_stream_that_never_forked) {
    int *data = filled(32);
    cudaStream_t stream = apart(), side = apart();
    cudaDeviceSynchronize();
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    // expect clears_in_a_stream_that_never_forked: api-error warning
    cudaMemsetAsync(data, 0, 128, fixed ? stream : side);
    produce<<<1, 16, 0, stream>>>(data, 1);
    cudaGraphExec_t executable = end_capture(stream);
    cudaDeviceSynchronize();
    cudaGraphLaunch(executable, stream);
}

__global__ void dependent(const int *table, const int *data, int *out, bool waits_first) {
    int sum = table[threadIdx.x];
    if (waits_first && threadIdx.x == 0) cudaGridDependencySynchronize();
    __syncthreads();
    // expect early_start, early_start_in_graph: stream-race warning
    sum += __ldcg(&data[blockIdx.x * blockDim.x + threadIdx.x]);
    cudaGridDependencySynchronize();
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

static void launch_pair(cudaStream_t stream, int *table, int *data, int *out, bool waits_first) {
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t configuration = {64, 64, 0, stream, &early, 1};
    produce<<<1, 64, 0, stream>>>(table, 1);
    produce<<<64, 64, 0, stream>>>(data, 2);
    cudaLaunchKernelEx(&configuration, dependent, table, data, out, waits_first);
}

BUG(early_start) { launch_pair(apart(), unwritten(64), unwritten(4096), unwritten(4096), fixed); }

BUG(early_start_in_graph) {
    int *table = unwritten(64), *data = unwritten(4096), *out = unwritten(4096);
    cudaStream_t stream = apart();
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    launch_pair(stream, table, data, out, fixed);
    cudaGraphLaunch(end_capture(stream), stream);
}

__global__ void sample(cudaTextureObject_t texture, int *out) {
    *out = tex1Dfetch<int>(texture, 0);
}

BUG(texture_destroyed_early) {
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    cudaTextureDesc how = {};
    cudaTextureObject_t texture;
    resource.res.linear = {filled(8), cudaCreateChannelDesc<int>(), 32};
    cudaCreateTextureObject(&texture, &resource, &how, nullptr);
    sample<<<1, 1>>>(texture, unwritten(1));
    if (fixed) cudaStreamSynchronize(0);
    cudaDestroyTextureObject(texture); // expect texture_destroyed_early: stream-race warning
}

// options: --explore=8
// says: the output changes
OK(threads_in_any_order) {
    int *data = unwritten(1);
    std::thread other([&] { produce<<<1, 1>>>(data, 1); });
    produce<<<1, 1>>>(data, 2);
    other.join();
    printf("%d\n", first(data));
}

__global__ void add_when_told(const volatile int *go, int *data, volatile int *done,
                              const volatile int *stop) {
    while (!*go) continue;
    __threadfence_system();
    *data += 1;
    __threadfence_system();
    *done = 1;
    while (!*stop) continue;
}

OK(resident_kernel_between_copies) {
    volatile int *go = host_flag(), *done = host_flag(), *stop = host_flag();
    int *data = unwritten(1), value = 4;
    cudaStream_t copies = apart();
    add_when_told<<<1, 1, 0, apart()>>>(go, data, done, stop);
    cudaMemcpyAsync(data, &value, sizeof value, cudaMemcpyHostToDevice, copies);
    cudaStreamSynchronize(copies);
    *go = 1;
    while (!*done) continue;
    cudaMemcpyAsync(&value, data, sizeof value, cudaMemcpyDeviceToHost, copies);
    *stop = 1;
    CHECK(cudaDeviceSynchronize() == cudaSuccess && value == 5);
}

__global__ void consume_after_flag(const volatile int *flag, const int *data, int *out) {
    while (!*flag) continue;
    *out = __ldcg(data); // expect flag_before_data: stream-race
}

BUG(flag_before_data) {
    int *flag = settled_zeros(1), *data = settled_zeros(1), *out = unwritten(1);
    cudaStream_t stream = apart();
    if (fixed) produce<<<1, 1, 0, stream>>>(data, 3);
    cudaMemsetAsync(flag, 1, sizeof(int), stream);
    if (!fixed) produce<<<1, 1, 0, stream>>>(data, 3);
    consume_after_flag<<<1, 1, 0, apart()>>>(flag, data, out);
    cudaDeviceSynchronize();
}

OK(released_by_signal) {
    static volatile int *flag = host_flag();
    signal(SIGALRM, [](int) { *flag = 1; });
    ualarm(200000, 0);
    wait_for<<<1, 1>>>(flag, 1);
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
}

BUG(blocked_host_function) {
    static std::mutex lock;
    std::unique_lock<std::mutex> held(lock);
    cudaLaunchHostFunc(
        0, [](void *) { std::lock_guard<std::mutex> taken(lock); }, nullptr);
    if (fixed) held.unlock();
    cudaDeviceSynchronize(); // expect blocked_host_function: deadlock
}

OK(path_beside_a_pending_result) {
    char *page;
    cudaMallocManaged(&page, 256);
    strcpy(page, "/dev/null");
    produce<<<1, 1>>>((int *)(page + 128), 1);
    CHECK(fopen(page, "r") && open(page, O_RDONLY) >= 0 && !access(page, R_OK));
    cudaDeviceSynchronize();
}
