// Calls that the GPU engine intercepts, and that only NVIDIA's own runtime and driver can make.
#include "scenario.h"

__global__ void add(int *data, int count) {
    if (threadIdx.x >= count) return;
    data[threadIdx.x] += 1; // expect graph, configured, pool: out-of-bounds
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
