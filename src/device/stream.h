// Streams and events. Work normally runs as it is issued; with a seed, some of it is deferred, so
// that streams overtake each other.
#pragma once
#include "device/work.h"

#include <time.h>

#define STREAM_LEGACY ((Stream *)1)
#define STREAM_PER_THREAD ((Stream *)2)

enum { STREAM_NON_BLOCKING = 1, STREAM_GREATEST_PRIORITY = -5 };
enum { EVENT_UNTIMED = 2, EVENT_INTERPROCESS = 4 };

typedef VEC(struct Node *) Nodes;

typedef struct Stream {
    Handle handle;
    Queue *queue;
    u64 id;
    u32 flags;
    int priority;
    bool legacy, built_in;
    Function *last_kernel;   // NULL if a copy or a memset has come since
    Map attributes;          // the values of those that are only hints, by their ids
    struct Capture *capture; // or NULL
    Nodes frontier;          // what the next captured node depends on
} Stream;

typedef struct Event {
    Handle handle;
    u32 flags;
    bool recorded;
    Clock clock;
    struct timespec time;
    u64 capture_id; // of the capture in which it was last recorded; else 0
    Nodes frontier;
} Event;

Stream *stream_new(u32 flags, int priority);
void stream_set_priority(Stream *stream, int priority); // or the nearest that there is
void stream_destroy(Stream *stream);

// Turns the program's handle, which may name a default stream, into the stream; reports a bad one.
Status stream_find(Stream **stream);

// Runs the work, or records it if the stream is being captured. `stream` is the program's handle.
Status stream_submit(Stream *stream, const Work *work);

// Runs the work that was deferred: all that must precede the stream's next, or all if NULL.
void stream_catch_up(Stream *stream);
bool streams_were_created(void);       // beside the default stream
bool streams_have_deferred_work(void); // needs no lock

void event_record(Event *event, Queue *queue);
void event_await(Event *event, Queue *queue);
void event_destroy(Event *event);
