// Races between launches, copies, graph nodes and the host.
#include "scenario.h"

#include <thread>
#include <unistd.h>

__global__ void put(int *out, int stride = 1) { out[threadIdx.x * stride] = 7; }
__global__ void get(const int *in, int *out) { out[threadIdx.x] = in[threadIdx.x]; }

static cudaStream_t stream(unsigned flags = cudaStreamNonBlocking) {
    cudaStream_t made;
    cudaDeviceSynchronize();
    cudaStreamCreateWithFlags(&made, flags);
    return made;
}

static cudaEvent_t recorded(cudaStream_t on) {
    cudaEvent_t event;
    cudaEventCreate(&event);
    cudaEventRecord(event, on);
    return event;
}

static int *pinned() {
    int *host;
    cudaMallocHost(&host, 128);
    return (int *)memset(host, 0, 128);
}

// says: cudaStreamWaitEvent
BUG(two_streams) {
    int *data = filled(32), *out = filled(32);
    cudaStream_t a = stream(), b = stream();
    put<<<1, 32, 0, a>>>(data); // expect two_streams: stream-race
    if (fixed) cudaStreamWaitEvent(b, recorded(a));
    get<<<1, 32, 0, b>>>(data, out); // expect two_streams: stream-race
}

BUG(event_recorded_too_soon) {
    int *data = filled(32), *out = filled(32);
    cudaStream_t a = stream(), b = stream();
    cudaEvent_t event = recorded(a);
    put<<<1, 32, 0, a>>>(data); // expect event_recorded_too_soon: stream-race
    if (fixed) cudaEventRecord(event, a);
    cudaStreamWaitEvent(b, event);
    get<<<1, 32, 0, b>>>(data, out);
}

BUG(default_stream) {
    int *data = filled(32);
    cudaStream_t a = stream(fixed ? cudaStreamDefault : cudaStreamNonBlocking);
    put<<<1, 32, 0, a>>>(data); // expect default_stream: stream-race
    first(data);
}

BUG(memset_against_kernel) {
    int *data = filled(32);
    cudaStream_t a = stream(), b = stream();
    cudaMemsetAsync(data, 0, 128, a); // expect memset_against_kernel: stream-race
    if (fixed) cudaStreamSynchronize(a);
    put<<<1, 32, 0, b>>>(data);
}

BUG(interleaved_parts) {
    int *data = filled(66);
    cudaStream_t a = stream(), b = stream();
    put<<<1, 32, 0, a>>>(data, 2);
    put<<<1, 32, 0, b>>>(data + (fixed ? 1 : 2), 2); // expect interleaved_parts: stream-race
}

BUG(upload_overwrites_input) {
    int *data = filled(32), *out = filled(32), *host = pinned();
    cudaStream_t a = stream(), b = stream();
    get<<<1, 32, 0, a>>>(data, out); // expect upload_overwrites_input: stream-race
    cudaMemcpyAsync(data, host, 128, cudaMemcpyHostToDevice, fixed ? a : b);
}

BUG(host_reads_managed) {
    int *data;
    cudaMallocManaged(&data, 128);
    put<<<1, 32>>>(data);
    if (fixed) cudaDeviceSynchronize();
    printf("%d\n", data[3]); // expect host_reads_managed: stream-race
}

BUG(host_waits_for_wrong_stream) {
    int *data = filled(32), *host = pinned();
    cudaStream_t a = stream(), b = stream();
    cudaMemcpyAsync(host, data, 128, cudaMemcpyDeviceToHost, a);
    while (cudaStreamQuery(fixed ? a : b) == cudaErrorNotReady) {
    }
    printf("%d\n", host[3]); // expect host_waits_for_wrong_stream: stream-race
}

BUG(writes_beside_copy) {
    int *data = filled(32), *host = pinned();
    cudaMemcpyAsync(data, host, 64, cudaMemcpyDefault); // expect writes_beside_copy: stream-race
    *(volatile int *)&host[fixed ? 16 : 15] = 1;
    cudaDeviceSynchronize();
}

OK(system_call_beside_copy) {
    int *data = filled(32, 0x0a0a0a0a), *host = pinned(), ends[2];
    cudaMemcpyAsync(host, data, 64, cudaMemcpyDeviceToHost);
    CHECK(pipe(ends) == 0 && write(ends[1], host + 16, 8) == 8 && read(ends[0], host + 20, 8) == 8);
}

BUG(allocated_on_another_stream) {
    int *data;
    cudaStream_t a = stream(), b = stream();
    cudaMallocAsync(&data, 128, a);
    put<<<1, 32, 0, fixed ? a : b>>>(data); // expect allocated_on_another_stream: stream-race
}

BUG(captured_fork) {
    int *data = filled(32), *out = filled(32);
    cudaStream_t a = stream(), b = stream();
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal);
    cudaStreamWaitEvent(b, recorded(a));
    put<<<1, 32, 0, a>>>(data); // expect captured_fork: stream-race
    if (fixed) cudaStreamWaitEvent(b, recorded(a));
    get<<<1, 32, 0, b>>>(data, out);
    cudaStreamWaitEvent(a, recorded(b));
    cudaStreamEndCapture(a, &graph);
    cudaGraphInstantiate(&exec, graph);
    for (int i = 0; i < 2; i++) cudaGraphLaunch(exec, a);
    cudaStreamSynchronize(a);
    CHECK(!fixed || first(out) == 7);
}

static void double_first(void *host) { *(int *)host *= 2; }

OK(host_function_in_order) {
    int *data = filled(32, 3), *host = pinned();
    cudaStream_t a = stream();
    cudaMemcpyAsync(host, data, 128, cudaMemcpyDeviceToHost, a);
    cudaLaunchHostFunc(a, double_first, host);
    cudaMemcpyAsync(data, host, 128, cudaMemcpyHostToDevice, a);
    cudaStreamSynchronize(a);
    CHECK(first(data) == 6);
}

BUG(per_thread_streams) {
    int *data = filled(64);
    cudaDeviceSynchronize();
    auto work = [](int *part) {
        put<<<1, 32, 0, cudaStreamPerThread>>>(part); // expect per_thread_streams: stream-race
    };
    std::thread(work, data).join();
    std::thread(work, data + (fixed ? 32 : 16)).join();
}

OK(many_host_threads) {
    std::vector<std::thread> threads;
    for (int i = 0; i < 8; i++)
        threads.emplace_back([] {
            for (int round = 0; round < 50; round++) {
                int *data = unwritten(32), value = 0;
                put<<<1, 32, 0, cudaStreamPerThread>>>(data);
                cudaMemcpyAsync(&value, data, 4, cudaMemcpyDeviceToHost, cudaStreamPerThread);
                CHECK(cudaFree(data) == cudaSuccess && value == 7);
            }
        });
    for (std::thread &thread : threads) thread.join();
}
