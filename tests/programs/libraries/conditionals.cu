// Conditional nodes of graphs.
#include "record.h"

__global__ void decide(cudaGraphConditionalHandle handle, int *value) {
    cudaGraphSetConditional(handle, *value);
}
__global__ void add(int *total, int amount) { *total += amount; }
__global__ void count_down(cudaGraphConditionalHandle handle, int *left) {
    cudaGraphSetConditional(handle, --*left > 0);
}

static const auto IF = cudaGraphCondTypeIf, WHILE = cudaGraphCondTypeWhile,
                  SWITCH = cudaGraphCondTypeSwitch;

template <class Work> static int fill(cudaGraph_t graph, cudaGraphNode_t after, Work work) {
    static cudaStream_t stream = new_stream();
    cudaStreamBeginCaptureToGraph(stream, graph, &after, nullptr, after != nullptr,
                                  cudaStreamCaptureModeRelaxed);
    work(stream);
    return cudaStreamEndCapture(stream, &graph);
}

static cudaGraph_t new_graph() {
    cudaGraph_t graph;
    cudaGraphCreate(&graph, 0);
    return graph;
}

struct Choice {
    cudaGraph_t graph, *bodies;
    cudaGraphConditionalHandle handle;
    cudaGraphNode_t node = nullptr;
    cudaGraphExec_t executable;

    Choice(unsigned value = 0, unsigned flags = cudaGraphCondAssignDefault,
           cudaGraph_t in = new_graph())
        : graph(in) {
        cudaGraphConditionalHandleCreate(&handle, graph, value, flags);
    }
    void decided_by(int *value) {
        size_t count = 1;
        fill(graph, nullptr, [&](auto s) { decide<<<1, 1, 0, s>>>(handle, value); });
        cudaGraphGetNodes(graph, &node, &count);
    }
    int branch(cudaGraphConditionalNodeType type, unsigned size) {
        cudaGraphNodeParams params = {cudaGraphNodeTypeConditional};
        params.conditional = {handle, type, size};
        cudaGraphNode_t after = node;
        int status = cudaGraphAddNode(&node, graph, &after, nullptr, after != nullptr, &params);
        bodies = params.conditional.phGraph_out;
        return status;
    }
    void adds(int body, int *total, int amount) {
        fill(bodies[body], nullptr, [&](auto s) { add<<<1, 1, 0, s>>>(total, amount); });
    }
    int instantiate() { return cudaGraphInstantiate(&executable, graph, 0); }
    int launch() { return cudaGraphLaunch(executable, 0); }
};

PART(branches) {
    auto total = given<int>({0}), value = given<int>({0});
    for (auto [type, size] : {std::pair{IF, 1}, {IF, 2}, {SWITCH, 3}}) {
        Choice choice;
        choice.decided_by(value);
        RUN(choice.branch(type, size));
        for (int i = 0; i < size; i++) choice.adds(i, total, 10 + i);
        RUN(choice.instantiate());
        for (int i : {0, 1, 2, 3}) {
            cudaMemcpy(value, &i, sizeof i, cudaMemcpyHostToDevice);
            RUN(choice.launch(), total);
        }
        cudaGraphNodeType kind;
        cudaGraphNodeGetType(choice.node, &kind), VALUE(kind);
    }
}

PART(loops) {
    auto total = given<int>({0}), left = given<int>({5}), no = given<int>({0});
    Choice loop(1);
    loop.branch(WHILE, 1);
    Choice inner(1, cudaGraphCondAssignDefault, loop.bodies[0]);
    inner.branch(IF, 1);
    fill(inner.bodies[0], nullptr, [&](auto s) {
        add<<<1, 1, 0, s>>>(total, 3);
        decide<<<1, 1, 0, s>>>(inner.handle, no);
    });
    fill(loop.bodies[0], inner.node,
         [&](auto s) { count_down<<<1, 1, 0, s>>>(loop.handle, left); });
    RUN(loop.instantiate());
    RUN(loop.launch(), total, left);
    RUN(loop.launch(), total, left);
    cudaGraphExecUpdateResultInfo info;
    RUN(cudaGraphExecUpdate(loop.executable, loop.graph, &info));
    RUN(cudaGraphDestroy(loop.graph));
    RUN(loop.launch(), total, left);
}

PART(misuse) {
    auto total = given<int>({0});
    cudaGraphConditionalHandle handle;
    cudaGraphNode_t node;
    cudaGraph_t clone;
    RUN(cudaGraphConditionalHandleCreate(&handle, new_graph(), 0, 2));
    RUN(Choice().branch(IF, 0));
    RUN(Choice().branch(IF, 3));
    RUN(Choice().branch(WHILE, 2));
    RUN(Choice().branch((cudaGraphConditionalNodeType)3, 1));
    RUN(Choice().instantiate());
    Choice twice, foreign, used, empty;
    twice.branch(IF, 1);
    RUN(twice.branch(IF, 1));
    foreign.handle = Choice().handle;
    RUN(foreign.branch(IF, 1));
    RUN(foreign.instantiate());
    empty.branch(IF, 1);
    RUN(empty.instantiate());
    used.branch(IF, 1), used.adds(0, total, 1);
    RUN(cudaGraphClone(&clone, used.graph));
    RUN(cudaGraphAddChildGraphNode(&node, new_graph(), nullptr, 0, used.graph));
    cudaHostNodeParams host = {[](void *) {}, nullptr};
    Choice with_host, with_event, with_memory;
    with_host.branch(IF, 1), with_event.branch(IF, 1), with_memory.branch(IF, 1);
    RUN(cudaGraphAddHostNode(&node, with_host.bodies[0], nullptr, 0, &host));
    RUN(with_host.instantiate());
    cudaEvent_t event;
    cudaEventCreate(&event);
    RUN(cudaGraphAddEventRecordNode(&node, with_event.bodies[0], nullptr, 0, event));
    RUN(with_event.instantiate());
    RUN(fill(with_memory.bodies[0], nullptr, [](auto s) {
        void *p;
        cudaMallocAsync(&p, 4, s), cudaFreeAsync(p, s);
    }));
    RUN(with_memory.instantiate());
    RUN(used.instantiate());
    RUN(used.instantiate());
    RUN(cudaGraphDestroyNode(twice.node));
    RUN(cudaGraphDestroy(used.bodies[0]));
}
