// The driver does the capturing. The model needs to know just where each piece of work stands to a
// capture, for check/streams/escape.h.
#include "cuda/intercept/graph_notes.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct OpenCapture {
    u64 id;
    pthread_t thread;
    u32 nodes;
} OpenCapture;

static atomic_bool any_begun;
static atomic_int open_count;
static VEC(OpenCapture) open_captures; // under the API lock

bool stream_is_capturing(GpuStream *stream) {
    u32 state = 0;
    return stream && any_begun && (nvidia.cuStreamIsCapturing(stream, &state) || state);
}

bool any_stream_is_capturing(void) { return open_count > 0; }

static u64 id_of(GpuStream *stream, GpuGraph **graph) {
    u32 state = 0;
    u64 id = 0;
    nvidia.cuStreamGetCaptureInfo_v2(stream, &state, &id, graph, NULL, NULL);
    return id;
}

Status intercept_begin_capture(const InterceptedCall *call, bool makes_graph) {
    any_begun = true;
    open_count++;
    Status status = call_nvidia(call);
    if (status) open_count--;
    TRY(status);
    WITH_MODEL(call);
    GpuGraph *graph = NULL;
    VEC_PUSH(&open_captures, (OpenCapture){id_of(call->stream, &graph), pthread_self(), 0});
    // The driver destroys the graph of a capture that fails, and may use its handle again.
    if (makes_graph) notes_forget(graph);
    return STATUS_OK;
}

Status intercept_end_capture(const InterceptedCall *call) {
    bool was_open = stream_is_capturing(call->stream);
    u64 id = id_of(call->stream, NULL);
    Status status = call_nvidia(call);
    if (!was_open || stream_is_capturing(call->stream)) return status;
    open_count--;
    WITH_MODEL(call);
    size_t kept = 0;
    // A capture that is spoilt no longer tells its id.
    VEC_EACH (capture, &open_captures)
        if (id ? capture->id != id : !pthread_equal(capture->thread, pthread_self()))
            open_captures.items[kept++] = *capture;
    open_captures.count = kept;
    return status;
}

CaptureMark capture_mark_now(void) {
    VEC_EACH (capture, &open_captures)
        if (pthread_equal(capture->thread, pthread_self()))
            return (CaptureMark){capture->id, capture->nodes, true};
    return (CaptureMark){0};
}

CaptureMark capture_mark_node(u64 id) {
    VEC_EACH (capture, &open_captures)
        if (capture->id == id) return (CaptureMark){id, capture->nodes++, false};
    return (CaptureMark){0};
}
