// Stream capture: work that is issued to a stream becomes nodes of a graph instead of running.
#pragma once
#include "device/graph.h"

#include <pthread.h>

// Numbered as cudaStreamCaptureMode.
typedef enum CaptureMode { CAPTURE_GLOBAL, CAPTURE_THREAD, CAPTURE_RELAXED } CaptureMode;

typedef struct Capture {
    u64 id;
    Graph *graph;
    bool owns_graph;
    VEC(Stream *) streams; // the first began it
    CaptureMode mode;
    pthread_t thread;
    StackId began;
    bool spoiled;
} Capture;

Status capture_begin(Stream *stream, CaptureMode mode, Graph *graph); // NULL for a new graph
Status capture_end(Stream *stream, Graph **graph);
CaptureMode capture_exchange_mode(CaptureMode mode);

// Whether work may be issued to the stream now.
Status capture_admit(Stream *stream);
Status capture_add(Stream *stream, const Work *work);
Status capture_record(Stream *stream, Event *event);
// Returns false if the wait has nothing to do with a capture.
bool capture_wait(Stream *stream, Event *event, Status *status);

// For work that is about to run in a stream which is not being captured.
CaptureMark capture_mark_escape(const Work *work);

// For calls that a capture forbids: those that wait for this stream, for the whole device, or for
// this event, and those that allocate or free.
Status capture_forbid_stream(Stream *stream);
Status capture_forbid_device(void);
Status capture_forbid_event(const Event *event);
Status capture_forbid_unsafe(void);

void capture_spoil(Capture *capture); // accepts NULL
void capture_forget_stream(Stream *stream);
