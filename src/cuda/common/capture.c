// Beginning, steering and ending a capture.
#include "device/capture.h"

#include "cuda/common/api.h"

static Status check_mode(CaptureMode mode) {
    REQUIRE((u32)mode <= CAPTURE_RELAXED, "%d is no cudaStreamCaptureMode", mode);
    return STATUS_OK;
}

Status api_stream_begin_capture(Stream *stream, CaptureMode mode) {
    TRY(stream_find(&stream));
    TRY(check_mode(mode));
    return capture_begin(stream, mode, NULL);
}

static Status check_edges(const EdgeData *edges, size_t count) {
    for (size_t i = 0; edges && i < count; i++)
        if (!edge_is_full(&edges[i]))
            return call_unsupported("a capture that depends on a port of a kernel");
    return STATUS_OK;
}

static Status update_frontier(Stream *stream, Node *const *nodes, size_t count, u32 replace) {
    TRY(option_check_flags(OPTIONS_CAPTURE_UPDATES, replace));
    TRY(stream_find(&stream));
    if (!stream->capture)
        return call_misuse(STATUS_ILLEGAL_STATE, "the stream is not being captured");
    TRY(graph_check_members(stream->capture->graph, nodes, count));
    // The list may be the frontier itself.
    Nodes frontier = {0};
    if (!replace)
        VEC_EACH (node, &stream->frontier) VEC_PUSH(&frontier, *node);
    for (size_t i = 0; i < count; i++) nodes_add(&frontier, nodes[i]);
    VEC_FREE(&stream->frontier);
    stream->frontier = frontier;
    return STATUS_OK;
}

Status api_stream_begin_capture_to_graph(Stream *stream, Graph *graph, Node *const *dependencies,
                                         const EdgeData *edges, size_t count, CaptureMode mode) {
    TRY(check_edges(edges, count));
    TRY(stream_find(&stream));
    TRY(check_mode(mode));
    TRY(graph_check_members(graph, dependencies, count));
    TRY(capture_begin(stream, mode, graph));
    return update_frontier(stream, dependencies, count, true);
}

Status api_stream_end_capture(Stream *stream, Graph **graph) {
    TRY(stream_find(&stream));
    return capture_end(stream, graph);
}

Status api_thread_exchange_stream_capture_mode(CaptureMode *mode) {
    REQUIRE_POINTER(mode);
    TRY(check_mode(*mode));
    GIVE(mode, capture_exchange_mode(*mode));
}

Status api_stream_is_capturing(Stream *stream, int *status) {
    TRY(stream_find(&stream));
    GIVE(status, stream->capture ? 1 + stream->capture->spoiled : 0);
}

Status api_stream_get_capture_info_v3(Stream *stream, int *status, u64 *id, Graph **graph,
                                      Node ***frontier, const EdgeData **edges, size_t *count) {
    TRY(stream_find(&stream));
    const Capture *capture = stream->capture;
    if (id) *id = capture ? capture->id : 0;
    if (graph) *graph = capture ? capture->graph : NULL;
    if (frontier) *frontier = stream->frontier.items;
    if (edges) *edges = NULL;
    if (count) *count = capture ? stream->frontier.count : 0;
    return api_stream_is_capturing(stream, status);
}

Status api_stream_get_capture_info_v2(Stream *stream, int *status, u64 *id, Graph **graph,
                                      Node ***frontier, size_t *count) {
    return api_stream_get_capture_info_v3(stream, status, id, graph, frontier, NULL, count);
}

Status api_stream_get_capture_info(Stream *stream, int *status, u64 *id, Graph **graph,
                                   Node ***frontier, const EdgeData **edges, size_t *count) {
    if (call_runtime_version() < 13)
        return api_stream_get_capture_info_v2(stream, status, id, NULL, NULL, NULL);
    return api_stream_get_capture_info_v3(stream, status, id, graph, frontier, edges, count);
}

Status api_stream_update_capture_dependencies_v2(Stream *stream, Node *const *nodes,
                                                 const EdgeData *edges, size_t count, u32 replace) {
    TRY(check_edges(edges, count));
    return update_frontier(stream, nodes, count, replace);
}

// Before CUDA 13 it has no edge data, so the later arguments come one place sooner.
Status api_stream_update_capture_dependencies(Stream *stream, Node *const *nodes,
                                              const EdgeData *edges, size_t count, u32 replace) {
    if (call_runtime_version() < 13)
        return update_frontier(stream, nodes, (uintptr_t)edges, (u32)count);
    return api_stream_update_capture_dependencies_v2(stream, nodes, edges, count, replace);
}
