// Streams, and the way of work into them.
#pragma once
#include "device/event.h"

#define STREAM_LEGACY ((Stream *)1)
#define STREAM_PER_THREAD ((Stream *)2)

enum { STREAM_NON_BLOCKING = 1, STREAM_GREATEST_PRIORITY = -5 };

typedef struct Stream {
    Handle handle;
    Queue *queue;
    u64 id;
    u32 flags;
    int priority;
    bool legacy, built_in;
    Query asked;
    Map attributes;          // the values of those that are only hints, by their ids
    struct Capture *capture; // or NULL
    Nodes frontier;          // what the next captured node depends on
} Stream;

Stream *stream_new(u32 flags, int priority);
void stream_set_priority(Stream *stream, int priority); // or the nearest that there is
void stream_destroy(Stream *stream);

// Turns the program's handle, which may name a default stream, into the stream; reports a bad one.
Status stream_find(Stream **stream);

// Issues the work, or records it if the stream is being captured. `stream` is the program's handle.
Status stream_submit(Stream *stream, const Work *work);

// The same for any queue, such as a graph node's, with no regard to captures.
Status queue_submit(Queue *queue, const Work *work);

bool stream_is_blocked(const Stream *stream); // some of its work has yet to run
bool streams_were_created(void);              // beside the default stream
