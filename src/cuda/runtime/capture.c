// Beginning, steering and ending a capture.
#include "device/capture.h"

#include "cuda/runtime/graph.h"

static Status check_mode(CaptureMode mode) {
    REQUIRE((u32)mode <= CAPTURE_RELAXED, "%d is no cudaStreamCaptureMode", mode);
    return STATUS_OK;
}

EXPORT Status cudaStreamBeginCapture(Stream *stream, CaptureMode mode) {
    RUNTIME_CALL();
    TRY(stream_find(&stream));
    TRY(check_mode(mode));
    return capture_begin(stream, mode, NULL);
}

static Status update_frontier(Stream *stream, Node *const *nodes, size_t count, bool replace) {
    TRY(stream_find(&stream));
    if (!stream->capture)
        return call_misuse(STATUS_ILLEGAL_STATE, "the stream is not being captured");
    TRY(check_members(stream->capture->graph, nodes, count));
    // The list may be the frontier itself.
    Nodes frontier = {0};
    if (!replace)
        VEC_EACH (node, &stream->frontier) VEC_PUSH(&frontier, *node);
    for (size_t i = 0; i < count; i++) nodes_add(&frontier, nodes[i]);
    VEC_FREE(&stream->frontier);
    stream->frontier = frontier;
    return STATUS_OK;
}

EXPORT Status cudaStreamBeginCaptureToGraph(Stream *stream, Graph *graph, Node *const *dependencies,
                                            const void *edges, size_t count, CaptureMode mode) {
    RUNTIME_CALL();
    (void)edges;
    TRY(stream_find(&stream));
    TRY(check_mode(mode));
    TRY(check_members(graph, dependencies, count));
    TRY(capture_begin(stream, mode, graph));
    return update_frontier(stream, dependencies, count, true);
}

EXPORT Status cudaStreamEndCapture(Stream *stream, Graph **graph) {
    RUNTIME_CALL();
    TRY(stream_find(&stream));
    return capture_end(stream, graph);
}

EXPORT Status cudaThreadExchangeStreamCaptureMode(CaptureMode *mode) {
    RUNTIME_QUERY();
    REQUIRE_POINTER(mode);
    TRY(check_mode(*mode));
    GIVE(mode, capture_exchange_mode(*mode));
}

EXPORT Status cudaStreamIsCapturing(Stream *stream, int *status) {
    RUNTIME_CALL();
    TRY(stream_find(&stream));
    GIVE(status, stream->capture ? 1 + stream->capture->spoiled : 0);
}

EXPORT Status cudaStreamGetCaptureInfo_v3(Stream *stream, int *status, u64 *id, Graph **graph,
                                          Node ***frontier, const void **edges, size_t *count) {
    RUNTIME_CALL();
    TRY(stream_find(&stream));
    const Capture *capture = stream->capture;
    if (id) *id = capture ? capture->id : 0;
    if (graph) *graph = capture ? capture->graph : NULL;
    if (frontier) *frontier = stream->frontier.items;
    if (edges) *edges = NULL;
    if (count) *count = capture ? stream->frontier.count : 0;
    return cudaStreamIsCapturing(stream, status);
}

EXPORT Status cudaStreamGetCaptureInfo_v2(Stream *stream, int *status, u64 *id, Graph **graph,
                                          Node ***frontier, size_t *count) {
    RUNTIME_CALL();
    return cudaStreamGetCaptureInfo_v3(stream, status, id, graph, frontier, NULL, count);
}

EXPORT Status cudaStreamGetCaptureInfo(Stream *stream, int *status, u64 *id, Graph **graph,
                                       Node ***frontier, const void **edges, size_t *count) {
    RUNTIME_CALL();
    if (call_runtime_version() < 13)
        return cudaStreamGetCaptureInfo_v2(stream, status, id, NULL, NULL, NULL);
    return cudaStreamGetCaptureInfo_v3(stream, status, id, graph, frontier, edges, count);
}

EXPORT Status cudaStreamUpdateCaptureDependencies_v2(Stream *stream, Node *const *nodes,
                                                     const void *edges, size_t count, u32 replace) {
    RUNTIME_CALL();
    (void)edges;
    return update_frontier(stream, nodes, count, replace);
}

// Before CUDA 13 it has no edge data, so the later arguments come one place sooner.
EXPORT Status cudaStreamUpdateCaptureDependencies(Stream *stream, Node *const *nodes, size_t third,
                                                  size_t fourth, u32 fifth) {
    RUNTIME_CALL();
    bool old = call_runtime_version() < 13;
    return update_frontier(stream, nodes, old ? third : fourth, old ? (u32)fourth : fifth);
}
