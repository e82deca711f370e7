// Work that goes to the wrong stream during a capture is counted each time it does so, and not each
// time the graph runs without it.
#include "scenario.h"

__global__ void advance(int *state, int *steps) { *state += 1, *steps += 1; }

__global__ void collect(const int *state, const int *steps, int *total) {
    *total += *state + *steps;
}

static void capture_and_launch(bool fixed, int rounds) {
    int *state = filled(1), *steps = filled(1), *total = filled(1);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaDeviceSynchronize();
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    for (int i = 0; i < rounds; i++) {
        advance<<<1, 1, 0, stream>>>(state, steps);
        // expect: api-error warning "collect ran during a capture, but is missing from the graph"
        collect<<<1, 1, 0, fixed ? stream : nullptr>>>(state, steps, total);
    }
    cudaStreamEndCapture(stream, &graph);
    CHECK(cudaGraphInstantiate(&executable, graph, 0) == cudaSuccess);
    cudaDeviceSynchronize();
    for (int i = 0; i < 3; i++) cudaGraphLaunch(executable, stream);
    cudaDeviceSynchronize();
}

// never says: times
BUG(once) { capture_and_launch(fixed, 1); }

// says: , 2 times
BUG(in_a_loop) { capture_and_launch(fixed, 2); }
