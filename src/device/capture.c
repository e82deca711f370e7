// A call that breaks a rule spoils the capture. That call is reported; the failures that follow
// from it are not.
#include "device/capture.h"

static VEC(Capture *) captures;
static _Thread_local CaptureMode thread_mode;

CaptureMode capture_exchange_mode(CaptureMode mode) {
    CaptureMode before = thread_mode;
    thread_mode = mode;
    return before;
}

void capture_spoil(Capture *capture) {
    if (capture) capture->spoiled = true;
}

static Status violate(Capture *capture, Status status, const char *why, const char *help) {
    Finding *finding = call_finding(FINDING_API_ERROR, "%s", why);
    finding_at_host(finding, "call", capture->began, "the capture began here, and is now lost");
    finding_help(finding, "%s", help);
    capture_spoil(capture);
    return call_send(finding, status);
}

static void join(Capture *capture, Stream *stream) {
    stream->capture = capture;
    stream->frontier.count = 0;
    VEC_PUSH(&capture->streams, stream);
}

Status capture_begin(Stream *stream, CaptureMode mode, Graph *graph) {
    static u64 ids;
    if (stream->legacy)
        return call_misuse(STATUS_STREAM_CAPTURE_UNSUPPORTED,
                           "the default stream cannot be captured; create a stream for it");
    if (stream->capture)
        return call_misuse(STATUS_ILLEGAL_STATE, "the stream is being captured already");
    Capture *capture = xalloc(sizeof *capture);
    *capture = (Capture){.id = ++ids,
                         .graph = graph ? graph : graph_new(HANDLE_GRAPH),
                         .owns_graph = !graph,
                         .mode = mode,
                         .thread = pthread_self(),
                         .began = call_occasion().stack};
    join(capture, stream);
    VEC_PUSH(&captures, capture);
    return STATUS_OK;
}

static void close_capture(Capture *capture) {
    VEC_EACH (stream, &capture->streams) (*stream)->capture = NULL;
    VEC_EACH (each, &captures)
        if (*each == capture) *each = captures.items[--captures.count];
    VEC_FREE(&capture->streams);
    free(capture);
}

static void mark_ancestors(Map *marked, const Nodes *from) {
    Nodes work = {0};
    VEC_EACH (node, from) VEC_PUSH(&work, *node);
    while (work.count) {
        Node *node = work.items[--work.count];
        if (map_get(marked, (uintptr_t)node)) continue;
        map_put(marked, (uintptr_t)node, node);
        VEC_EACH (dependency, &node->dependencies) VEC_PUSH(&work, *dependency);
    }
    VEC_FREE(&work);
}

static bool all_joined(const Capture *capture) {
    Map joined = {0};
    bool all = true;
    mark_ancestors(&joined, &capture->streams.items[0]->frontier);
    VEC_EACH (stream, &capture->streams)
        VEC_EACH (node, &(*stream)->frontier) all &= map_get(&joined, (uintptr_t)*node) != NULL;
    map_free(&joined);
    return all;
}

Status capture_end(Stream *stream, Graph **graph) {
    Capture *capture = stream->capture;
    if (graph) *graph = NULL;
    if (!capture) return call_misuse(STATUS_ILLEGAL_STATE, "the stream is not being captured");
    if (stream != capture->streams.items[0])
        return violate(capture, STATUS_STREAM_CAPTURE_UNMATCHED,
                       "the capture began on another stream",
                       "end it on the stream where it began");
    Status status = STATUS_OK;
    if (capture->mode != CAPTURE_RELAXED && !pthread_equal(capture->thread, pthread_self()))
        status =
            violate(capture, STATUS_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture",
                    "end it in that thread, or capture with cudaStreamCaptureModeRelaxed");
    else if (capture->spoiled)
        status = call_fail(STATUS_STREAM_CAPTURE_INVALIDATED);
    else if (!all_joined(capture))
        status = violate(capture, STATUS_STREAM_CAPTURE_UNJOINED,
                         "a stream that joined the capture has work that nothing waits for",
                         "record an event on that stream, and let this one wait for it");
    if (status && capture->owns_graph) graph_destroy(capture->graph);
    if (!status && graph) *graph = capture->graph;
    close_capture(capture);
    return status;
}

void capture_forget_stream(Stream *stream) {
    Capture *capture = stream->capture;
    if (stream == capture->streams.items[0]) {
        close_capture(capture);
        return;
    }
    VEC_EACH (each, &capture->streams)
        if (*each == stream) *each = capture->streams.items[--capture->streams.count];
}

Status capture_admit(Stream *stream) {
    if (stream->capture && stream->capture->spoiled)
        return call_fail(STATUS_STREAM_CAPTURE_INVALIDATED);
    if (!stream->legacy) return STATUS_OK;
    VEC_EACH (capture, &captures)
        VEC_EACH (other, &(*capture)->streams)
            if (!((*other)->flags & STREAM_NON_BLOCKING) &&
                (*other)->handle.device == stream->handle.device)
                return violate(
                    *capture, STATUS_STREAM_CAPTURE_IMPLICIT,
                    "it uses the default stream, which waits for a stream that is being captured",
                    "issue it to the captured stream, in its Async form");
    return STATUS_OK;
}

Status capture_add(Stream *stream, const Work *work) {
    Node *node =
        node_add(stream->capture->graph, stream->frontier.items, stream->frontier.count, work);
    node->work.mark = (CaptureMark){stream->capture->id, (u32)node->graph->nodes.count - 1, false};
    stream->frontier.count = 0;
    VEC_PUSH(&stream->frontier, node);
    return STATUS_OK;
}

// A blocking copy cannot be captured, so it is not meant to be.
CaptureMark capture_mark_escape(const Work *work) {
    bool blocking = work->kind == WORK_COPY && !work->copy.transfer.asynchronous;
    if (blocking) return (CaptureMark){0};
    VEC_EACH (capture, &captures)
        if (pthread_equal((*capture)->thread, pthread_self()))
            return (CaptureMark){(*capture)->id, (u32)(*capture)->graph->nodes.count, true};
    return work->mark;
}

Status capture_record(Stream *stream, Event *event) {
    event->capture_id = stream->capture->id;
    event->frontier.count = 0;
    VEC_EACH (node, &stream->frontier) VEC_PUSH(&event->frontier, *node);
    return STATUS_OK;
}

static Capture *capture_of(const Event *event) {
    VEC_EACH (capture, &captures)
        if ((*capture)->id == event->capture_id) return *capture;
    return NULL;
}

static Status report_stale(void) {
    return call_misuse(STATUS_INVALID_VALUE,
                       "the event was last recorded in a capture that has ended");
}

static Status wait_in_capture(Stream *stream, Event *event) {
    Capture *source = capture_of(event);
    if (event->capture_id && !source) return report_stale();
    if (!source)
        return !event->recorded
                   ? STATUS_OK
                   : violate(stream->capture, STATUS_STREAM_CAPTURE_ISOLATION,
                             "a captured stream may not wait for work outside the capture",
                             "wait before the capture begins, or pass cudaEventWaitExternal");
    if (stream->legacy)
        return violate(source, STATUS_STREAM_CAPTURE_IMPLICIT,
                       "the default stream cannot join a capture",
                       "use a stream from cudaStreamCreate");
    if (stream->capture && stream->capture != source)
        return violate(source, STATUS_STREAM_CAPTURE_MERGE,
                       "the stream and the event are in different captures",
                       "capture both streams in one graph");
    if (!stream->capture) join(source, stream);
    VEC_EACH (node, &event->frontier) nodes_add(&stream->frontier, *node);
    return STATUS_OK;
}

bool capture_wait(Stream *stream, Event *event, Status *status) {
    if (!stream->capture && !event->capture_id) return false;
    *status = wait_in_capture(stream, event);
    return true;
}

static Status forbid(Capture *capture) {
    return violate(capture, STATUS_STREAM_CAPTURE_UNSUPPORTED,
                   "it is not allowed while a stream is being captured",
                   "move the call before or after the capture; cudaMallocAsync and cudaFreeAsync "
                   "can be captured");
}

Status capture_forbid_unsafe(void) {
    VEC_EACH (each, &captures) {
        Capture *capture = *each;
        if (thread_mode == CAPTURE_RELAXED || capture->mode == CAPTURE_RELAXED) continue;
        if (pthread_equal(capture->thread, pthread_self()) ||
            (thread_mode == CAPTURE_GLOBAL && capture->mode == CAPTURE_GLOBAL))
            return forbid(capture);
    }
    return STATUS_OK;
}

Status capture_forbid_stream(Stream *stream) {
    if (stream->capture) return forbid(stream->capture);
    TRY(capture_admit(stream));
    return capture_forbid_unsafe();
}

Status capture_forbid_device(void) {
    VEC_EACH (capture, &captures)
        if ((*capture)->streams.items[0]->handle.device == device_current_index())
            return forbid(*capture);
    return STATUS_OK;
}

Status capture_forbid_event(const Event *event) {
    if (!event->capture_id) return STATUS_OK;
    Capture *capture = capture_of(event);
    if (!capture) return report_stale();
    return violate(capture, STATUS_CAPTURED_EVENT,
                   "the event was recorded in a capture, so it never happens",
                   "launch the graph, and wait for its stream");
}
