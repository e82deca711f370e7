// Captures and conditional nodes, where a real driver holds the graph.
#include "scenario.h"

constexpr int N = 32;

cudaStream_t new_stream() {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    return stream;
}

cudaGraph_t new_graph() {
    cudaGraph_t graph;
    cudaGraphCreate(&graph, 0);
    return graph;
}

// Adds what `issue` gives to its stream, and returns the graph's last node.
template <class Issue>
cudaGraphNode_t capture(cudaGraph_t graph, Issue issue, cudaGraphNode_t after = nullptr) {
    cudaStream_t stream = new_stream();
    cudaGraphNode_t nodes[8];
    size_t count = 8;
    cudaDeviceSynchronize();
    cudaStreamBeginCaptureToGraph(stream, graph, &after, nullptr, after != nullptr,
                                  cudaStreamCaptureModeRelaxed);
    issue(stream);
    CHECK(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
    cudaGraphGetNodes(graph, nodes, &count);
    return nodes[count - 1];
}

void launch(cudaGraph_t graph, int times = 1) {
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph, 0) == cudaSuccess);
    cudaGraphDestroy(graph);
    cudaDeviceSynchronize();
    while (times--) cudaGraphLaunch(executable, nullptr);
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
    cudaGraphExecDestroy(executable);
}

__global__ void advance(int *state) { state[threadIdx.x] += 1; }

__global__ void collect(const int *state, int *total) { total[threadIdx.x] += state[threadIdx.x]; }

BUG(escaped_launch) {
    int *state = filled(N), *total = filled(N);
    cudaGraph_t graph = new_graph();
    capture(graph, [=](cudaStream_t stream) {
        advance<<<1, N, 0, stream>>>(state);
        // expect escaped_launch: api-error warning "missing from the graph"
        collect<<<1, N, 0, fixed ? stream : nullptr>>>(state, total);
    });
    launch(graph, 3);
    CHECK(first(total) == (fixed ? 6 : 0));
}

OK(other_data_beside_a_capture) {
    int *state = filled(2 * N);
    cudaGraph_t graph = new_graph();
    capture(graph, [=](cudaStream_t stream) {
        advance<<<1, N, 0, stream>>>(state);
        advance<<<1, N>>>(state + N);
    });
    launch(graph, 2);
    CHECK(first(state) == 2 && first(state + N) == 1);
}

BUG(freed_source) {
    int *data = filled(N);
    auto *values = new std::vector<int>(N, 5);
    cudaGraph_t graph = new_graph();
    capture(graph, [=](cudaStream_t stream) {
        // expect freed_source: use-after-free "after it was freed"
        cudaMemcpyAsync(data, values->data(), N * sizeof(int), cudaMemcpyHostToDevice, stream);
    });
    if (!fixed) delete values;
    launch(graph);
    CHECK(first(data) == 5 || !fixed);
}

BUG(freed_pinned_source) {
    int *data = filled(N), *values;
    cudaMallocHost(&values, sizeof(int));
    *values = 5;
    cudaGraph_t graph = new_graph();
    capture(graph, [=](cudaStream_t stream) {
        // expect freed_pinned_source: use-after-free
        cudaMemcpyAsync(data, values, sizeof(int), cudaMemcpyHostToDevice, stream);
    });
    if (!fixed) cudaFreeHost(values);
    launch(graph);
    CHECK(!fixed || first(data) == 5);
}

// says: a graph keeps the addresses that it was built with
BUG(freed_argument) {
    int *state = filled(N);
    cudaGraph_t graph = new_graph();
    capture(graph, [=](cudaStream_t stream) { advance<<<1, N, 0, stream>>>(state); });
    if (!fixed) cudaFree(state); // expect freed_argument: use-after-free
    launch(graph);
    CHECK(!fixed || first(state) == 1);
}

OK(host_node_fills_the_source) {
    static int values[N];
    int *data = filled(N);
    cudaGraph_t graph = new_graph();
    capture(graph, [=](cudaStream_t stream) {
        cudaLaunchHostFunc(
            stream, [](void *) { values[0]++; }, nullptr);
        cudaMemcpyAsync(data, values, sizeof values, cudaMemcpyHostToDevice, stream);
    });
    launch(graph, 3);
    CHECK(first(data) == 3);
}

using Handle = cudaGraphConditionalHandle;

Handle new_handle(cudaGraph_t graph, unsigned flags = cudaGraphCondAssignDefault) {
    Handle handle;
    cudaGraphConditionalHandleCreate(&handle, graph, 1, flags);
    return handle;
}

cudaGraph_t *branch(cudaGraph_t graph, Handle handle, cudaGraphConditionalNodeType type,
                    unsigned bodies, cudaGraphNode_t after = nullptr) {
    cudaGraphNodeParams params = {cudaGraphNodeTypeConditional};
    params.conditional = {handle, type, bodies};
    cudaGraphNode_t node;
    // expect never_set: uninitialized "nothing has set"
    cudaGraphAddNode(&node, graph, &after, nullptr, after != nullptr, &params);
    return params.conditional.phGraph_out;
}

__global__ void decide(Handle handle, const int *value) {
    cudaGraphSetConditional(handle, *value); // expect missing_dependency: stream-race
}

__global__ void step(Handle handle, int *out, int *round, int end, bool prints) {
    out[*round] = 1; // expect one_round_too_many: out-of-bounds
    cudaGraphSetConditional(handle, ++*round < end);
    if (prints) printf("round %d\n", *round);
}

void loop(int rounds, int room, bool prints) {
    int *round = filled(1), *out = unwritten(room);
    cudaGraph_t graph = new_graph();
    Handle handle = new_handle(graph);
    capture(*branch(graph, handle, cudaGraphCondTypeWhile, 1), [=](cudaStream_t stream) {
        step<<<1, 1, 0, stream>>>(handle, out, round, rounds, prints);
    });
    launch(graph);
    CHECK(first(round) == rounds);
}

BUG(one_round_too_many) { loop(50, 50 - !fixed, false); }
OK(cpu_loop_prints) { loop(2, 2, true); }

BUG(never_set) {
    cudaGraph_t graph = new_graph();
    branch(graph, new_handle(graph, fixed ? cudaGraphCondAssignDefault : 0), cudaGraphCondTypeIf,
           1);
    launch(graph);
}

// says: Make the conditional node depend
BUG(missing_dependency) {
    int *value = filled(1);
    cudaGraph_t graph = new_graph();
    Handle handle = new_handle(graph);
    cudaGraphNode_t decision =
        capture(graph, [=](cudaStream_t stream) { decide<<<1, 1, 0, stream>>>(handle, value); });
    branch(graph, handle, cudaGraphCondTypeIf, 1, fixed ? decision : nullptr);
    launch(graph);
}

// The loop's rounds take the bodies of a switch in turn, and the last takes none.
OK(switch_in_a_loop) {
    int *round = filled(1), *out = unwritten(4), *taken = filled(3);
    cudaGraph_t graph = new_graph();
    Handle outer = new_handle(graph), inner = new_handle(graph, 0);
    cudaGraph_t body = *branch(graph, outer, cudaGraphCondTypeWhile, 1);
    cudaGraphNode_t decision = capture(body, [=](cudaStream_t stream) {
        decide<<<1, 1, 0, stream>>>(inner, round);
        step<<<1, 1, 0, stream>>>(outer, out, round, 4, false);
    });
    cudaGraph_t *cases = branch(body, inner, cudaGraphCondTypeSwitch, 3, decision);
    for (int i = 0; i < 3; i++)
        capture(cases[i], [=](cudaStream_t stream) { advance<<<1, 1, 0, stream>>>(taken + i); });
    launch(graph);
    CHECK(downloaded(taken, 3) == std::vector<int>(3, 1));
}
