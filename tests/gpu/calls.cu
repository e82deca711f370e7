// Calls that the GPU engine intercepts, and that only NVIDIA's own runtime and driver can make.
#include "scenario.h"

__global__ void add(int *data, int count) {
    if (threadIdx.x >= count) return;
    data[threadIdx.x] += 1; // expect graph, configured, pool, updated_child_graph: out-of-bounds
}

BUG(graph) {
    int *data = unwritten(16), *copy = unwritten(16);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMemsetAsync(data, 0, 64, stream);
    add<<<1, 32, 0, stream>>>(data, fixed ? 16 : 17);
    cudaMemcpyAsync(copy, data, 64, cudaMemcpyDeviceToDevice, stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    CHECK(cudaGraphLaunch(executable, stream) == cudaSuccess);
    cudaStreamSynchronize(stream);
    CHECK(first(copy + 15) == 1);
}

BUG(configured) {
    cudaLaunchAttribute priority = {cudaLaunchAttributePriority};
    cudaLaunchConfig_t config = {1, 32, 0, nullptr, &priority, 1};
    int *data = filled(16);
    CHECK(cudaLaunchKernelEx(&config, add, data, fixed ? 16 : 17) == cudaSuccess);
    cudaDeviceSynchronize();
}

BUG(pool) {
    int *data;
    cudaMemPool_t pool;
    cudaDeviceGetDefaultMemPool(&pool, 0);
    cudaMallocFromPoolAsync(&data, 64, pool, nullptr);
    cudaMemsetAsync(data, 0, 64);
    add<<<1, 32>>>(data, fixed ? 16 : 17);
    CHECK(cudaFreeAsync(data, nullptr) == cudaSuccess);
}

BUG(rows) {
    int *data = unwritten(16), host[20] = {};
    const size_t rows = fixed ? 4 : 5;
    cudaMemcpy2D(data, 16, host, 16, 16, rows, cudaMemcpyDefault); // expect rows: out-of-bounds
}

OK(array) {
    int *from = counting(16), *to = unwritten(16);
    cudaArray_t array;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
    cudaMallocArray(&array, &format, 4, 4);
    CHECK(!cudaMemcpy2DToArray(array, 0, 0, from, 16, 16, 4, cudaMemcpyDeviceToDevice));
    CHECK(!cudaMemcpy2DFromArray(to, 16, array, 0, 0, 16, 4, cudaMemcpyDeviceToDevice));
    add<<<1, 32>>>(to, 16);
    CHECK(first(to + 15) == 16);
}

BUG(destroyed_event) {
    cudaEvent_t event;
    add<<<1, 32>>>(filled(16), 16);
    cudaEventCreate(&event);
    if (!fixed) cudaEventDestroy(event);
    cudaEventRecord(event); // expect destroyed_event: api-error
}

__global__ void twice(int *data) { data[threadIdx.x] *= 2; }

// says: cudaMemcpy
BUG(named_as_written) {
    int host[32];
    // expect named_as_written: out-of-bounds
    cudaMemcpy(host, filled(16), fixed ? 64 : 68, cudaMemcpyDefault);
}

OK(graph_allocates) {
    int *result = unwritten(16), *scratch;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    CHECK(!cudaMallocAsync(&scratch, 64, stream));
    cudaMemsetAsync(scratch, 0, 64, stream);
    add<<<1, 32, 0, stream>>>(scratch, 16);
    cudaMemcpyAsync(result, scratch, 64, cudaMemcpyDeviceToDevice, stream);
    CHECK(!cudaFreeAsync(scratch, stream) && !cudaStreamEndCapture(stream, &graph));
    CHECK(!cudaGraphInstantiate(&executable, graph));
    for (int i = 0; i < 3; i++) CHECK(!cudaGraphLaunch(executable, stream));
    CHECK(!cudaStreamSynchronize(stream) && first(result + 15) == 1);
}

OK(free_during_capture) {
    int *data = filled(16, 1), *other = unwritten(16);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaDeviceSynchronize();
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    twice<<<1, 16, 0, stream>>>(data);
    CHECK(!cudaFree(other) && !cudaStreamEndCapture(stream, &graph));
    CHECK(!cudaGraphInstantiate(&executable, graph) && !cudaGraphLaunch(executable, stream));
    CHECK(!cudaStreamSynchronize(stream) && first(data) == 2);
}

BUG(updated_child_graph) {
    int *data = filled(16, 0), count = 16;
    void *arguments[] = {&data, &count};
    cudaKernelNodeParams kernel = {(void *)add, 1, 32, 0, arguments};
    cudaGraph_t outer, inner;
    cudaGraphNode_t child, node, last;
    cudaGraphExec_t executable;
    cudaGraphCreate(&outer, 0);
    cudaGraphCreate(&inner, 0);
    cudaGraphAddKernelNode(&node, inner, nullptr, 0, &kernel);
    cudaGraphAddChildGraphNode(&child, outer, nullptr, 0, inner);
    cudaGraphAddKernelNode(&last, outer, &child, 1, &kernel);
    CHECK(!cudaGraphInstantiate(&executable, outer) && !cudaGraphLaunch(executable, nullptr));
    count = fixed ? 8 : 17;
    CHECK(!cudaGraphExecKernelNodeSetParams(executable, last, &kernel));
    CHECK(!cudaGraphLaunch(executable, nullptr));
    CHECK(!fixed || (first(data) == 4 && first(data + 8) == 3));
}

BUG(peer_copy) {
    int *from = filled(16), *to = unwritten(16);
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaDeviceSynchronize();
    cudaMemcpyPeerAsync(to, 0, from, 0, 64, stream); // expect peer_copy: stream-race
    if (fixed) cudaStreamSynchronize(stream);
    twice<<<1, 16>>>(from);
    cudaDeviceSynchronize();
}
