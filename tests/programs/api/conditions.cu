// Faults in and around the conditional nodes of graphs.
#include "scenario.h"

__global__ void decide(cudaGraphConditionalHandle handle, const int *value) {
    cudaGraphSetConditional(handle, *value); // expect missing_dependency: stream-race
}

__global__ void step(cudaGraphConditionalHandle handle, int *out, int *index, int end) {
    out[*index] = 1; // expect one_round_too_many: out-of-bounds
    cudaGraphSetConditional(handle, ++*index < end);
}

__global__ void until(cudaGraphConditionalHandle handle, volatile int *stop) {
    cudaGraphSetConditional(handle, !*stop);
}

static cudaGraph_t graph, body;
static cudaGraphConditionalHandle handle;

static void begin(unsigned flags) {
    cudaGraphCreate(&graph, 0);
    cudaGraphConditionalHandleCreate(&handle, graph, 1, flags);
}

template <class... Arguments>
static cudaGraphNode_t add(cudaGraph_t to, void (*kernel)(Arguments...), Arguments... arguments) {
    void *pointers[] = {&arguments...};
    cudaKernelNodeParams params = {(void *)kernel, 1, 1, 0, pointers};
    cudaGraphNode_t node;
    CHECK(cudaGraphAddKernelNode(&node, to, nullptr, 0, &params) == cudaSuccess);
    return node;
}

static void branch(cudaGraphConditionalNodeType type, cudaGraphNode_t after = nullptr) {
    cudaGraphNodeParams params = {cudaGraphNodeTypeConditional};
    params.conditional = {handle, type, 1};
    cudaGraphNode_t node;
    // expect never_set: uninitialized "nothing has set"
    // expect unwritten_value: uninitialized
    cudaGraphAddNode(&node, graph, &after, nullptr, after != nullptr, &params);
    body = params.conditional.phGraph_out[0];
}

static void launch(cudaStream_t stream = nullptr) {
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph, 0) == cudaSuccess);
    cudaGraphLaunch(executable, stream);
    cudaGraphExecDestroy(executable);
    cudaGraphDestroy(graph);
}

BUG(never_set) {
    begin(fixed ? cudaGraphCondAssignDefault : 0);
    branch(cudaGraphCondTypeIf);
    launch();
}

BUG(unwritten_value) {
    begin(0);
    branch(cudaGraphCondTypeIf,
           add(graph, decide, handle, (const int *)(fixed ? filled(1) : unwritten(1))));
    launch();
}

BUG(missing_dependency) {
    begin(cudaGraphCondAssignDefault);
    cudaGraphNode_t decision = add(graph, decide, handle, (const int *)filled(1));
    branch(cudaGraphCondTypeIf, fixed ? decision : nullptr);
    launch();
}

// each: --threads=1
// each: --seed=3
BUG(one_round_too_many) {
    int *index = filled(1);
    begin(cudaGraphCondAssignDefault);
    branch(cudaGraphCondTypeWhile);
    add(body, step, handle, unwritten(1500), index, fixed ? 1500 : 1501);
    launch();
    CHECK(first(index) == (fixed ? 1500 : 1501));
}

OK(behind_a_host_function) {
    int *index = filled(1), *out = unwritten(3);
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    begin(cudaGraphCondAssignDefault);
    branch(cudaGraphCondTypeWhile);
    add(body, step, handle, out, index, 3);
    cudaLaunchHostFunc(
        stream, [](void *) {}, nullptr);
    launch(stream);
    CHECK(downloaded(out, 3) == std::vector<int>(3, 1));
}

OK(ended_by_the_host) {
    int *stop;
    cudaMallocHost(&stop, sizeof *stop);
    *stop = 0;
    begin(cudaGraphCondAssignDefault);
    branch(cudaGraphCondTypeWhile);
    add(body, until, handle, (volatile int *)stop);
    launch();
    *(volatile int *)stop = 1;
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
}
