// Options whose effect a result may depend on.
// nvcc: -arch=sm_90
#include "scenario.h"

__global__ void produce(int *data) {
    cudaTriggerProgrammaticLaunchCompletion();
    data[threadIdx.x] = 1;
}

template <bool waits_first> __global__ void consume(const int *data, int *out) {
    if (waits_first) cudaGridDependencySynchronize();
    int value = data[threadIdx.x]; // expect early_start, early_edge: stream-race error
    cudaGridDependencySynchronize();
    out[threadIdx.x] = value;
}

static void launch_early(void (*kernel)(const int *, int *), const int *data, int *out) {
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {1, 32, 0, nullptr, &early, 1};
    CHECK(cudaLaunchKernelEx(&config, kernel, data, out) == cudaSuccess);
}

// says: cudaGridDependencySynchronize
BUG(early_start) {
    int *data = unwritten(32), *out = unwritten(32);
    produce<<<1, 32>>>(data);
    launch_early(fixed ? consume<true> : consume<false>, data, out);
    CHECK(first(out) == 1);
}

OK(early_start_with_no_kernel_to_overtake) {
    int *data = unwritten(32), *out = unwritten(32);
    produce<<<1, 32>>>(data);
    cudaDeviceSynchronize();
    launch_early(consume<false>, data, out);
    produce<<<1, 32>>>(data);
    cudaMemsetAsync(data, 0, 128);
    launch_early(consume<false>, data, out);
    CHECK(first(out) == 0);
}

BUG(early_edge) {
    int *data = unwritten(32), *out = unwritten(32);
    void *arguments[] = {&data, &out};
    cudaKernelNodeParams kernels[] = {
        {(void *)produce, 1, 32, 0, arguments},
        {(void *)(fixed ? consume<true> : consume<false>), 1, 32, 0, arguments}};
    cudaGraph_t graph;
    cudaGraphNode_t nodes[2];
    cudaGraphExec_t executable;
    cudaGraphCreate(&graph, 0);
    for (int i = 0; i < 2; i++) cudaGraphAddKernelNode(&nodes[i], graph, nullptr, 0, &kernels[i]);
    cudaGraphEdgeData edge = {cudaGraphKernelNodePortProgrammatic, 0,
                              cudaGraphDependencyTypeProgrammatic};
    CHECK(cudaGraphAddDependencies(graph, &nodes[0], &nodes[1], &edge, 1) == cudaSuccess);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, nullptr);
    CHECK(first(out) == 1);
}

// options: --checks=memory
// says: never ran
BUG(hidden_refusal) {
    cudaLaunchAttribute carveout = {cudaLaunchAttributePreferredSharedMemoryCarveout};
    carveout.val.sharedMemCarveout = fixed ? 100 : 101;
    cudaLaunchConfig_t config = {1, 32, 0, nullptr, &carveout, 1};
    cudaLaunchKernelEx(&config, produce, unwritten(32)); // expect hidden_refusal: incomplete
}

__global__ void move(int *to, const int *from) {
    to[threadIdx.x] = from[threadIdx.x]; // expect write_to_read_only: host-pointer
}

BUG(write_to_read_only) {
    alignas(4096) static int host[1024];
    int *device = filled(32);
    cudaHostRegister(host, sizeof host, cudaHostRegisterReadOnly);
    move<<<1, 32>>>(fixed ? device : host, fixed ? host : device);
    cudaDeviceSynchronize();
}

BUG(memset_that_the_host_does_not_wait_for) {
    if (fixed) cudaSetDeviceFlags(cudaDeviceSyncMemops);
    int *data = unwritten(32);
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaMemset(data, 0, 128); // expect memset_that_the_host_does_not_wait_for: stream-race
    produce<<<1, 32, 0, stream>>>(data);
}

OK(moved_child_graph) {
    int *data = filled(32);
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    cudaGraphNodeParams child = {cudaGraphNodeTypeGraph};
    cudaGraphCreate(&graph, 0);
    cudaGraphCreate(&child.graph.graph, 0);
    child.graph.ownership = cudaGraphChildGraphOwnershipMove;
    cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &child);
    cudaMemsetParams fill = {data, 0, 7, 4, 32, 1};
    cudaGraphAddMemsetNode(&node, child.graph.graph, nullptr, 0, &fill);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, nullptr);
    CHECK(first(data) == 7);
}
