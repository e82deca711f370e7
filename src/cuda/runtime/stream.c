// Streams, events, host functions and capture.
#include "cuda/runtime/runtime.h"
#include "device/capture.h"

#include <string.h>

EXPORT Status cudaStreamCreateWithPriority(Stream **stream, u32 flags, int priority) {
    RUNTIME_CALL();
    REQUIRE_FLAGS(flags, STREAM_NON_BLOCKING);
    GIVE(stream, stream_new(flags, priority));
}

EXPORT Status cudaStreamCreateWithFlags(Stream **stream, u32 flags) {
    RUNTIME_CALL();
    return cudaStreamCreateWithPriority(stream, flags, 0);
}

EXPORT Status cudaStreamCreate(Stream **stream) {
    RUNTIME_CALL();
    return cudaStreamCreateWithPriority(stream, 0, 0);
}

EXPORT Status cudaStreamDestroy(Stream *stream) {
    RUNTIME_CALL();
    TRY(stream_find(&stream));
    if (stream->built_in)
        return call_misuse(STATUS_INVALID_RESOURCE_HANDLE, "a default stream cannot be destroyed");
    stream_destroy(stream);
    return STATUS_OK;
}

#define STREAM_QUERY(name, Type, field)                                                            \
    EXPORT Status name(Stream *stream, Type *result) {                                             \
        RUNTIME_CALL();                                                                            \
        TRY(stream_find(&stream));                                                                 \
        GIVE(result, stream->field);                                                               \
    }
STREAM_QUERY(cudaStreamGetFlags, u32, flags)
STREAM_QUERY(cudaStreamGetPriority, int, priority)
STREAM_QUERY(cudaStreamGetId, u64, id)
STREAM_QUERY(cudaStreamGetDevice, int, handle.device)

EXPORT Status cudaStreamSetAttribute(Stream *stream, u32 attribute, const void *value) {
    RUNTIME_CALL();
    TRY(stream_find(&stream));
    REQUIRE_POINTER(value);
    free(map_remove(&stream->attributes, attribute));
    map_put(&stream->attributes, attribute,
            memcpy(xalloc(STREAM_ATTRIBUTE_BYTES), value, STREAM_ATTRIBUTE_BYTES));
    return STATUS_OK;
}

EXPORT Status cudaStreamGetAttribute(Stream *stream, u32 attribute, int *value) {
    RUNTIME_CALL();
    TRY(stream_find(&stream));
    REQUIRE_POINTER(value);
    const void *held = map_get(&stream->attributes, attribute);
    memset(value, 0, STREAM_ATTRIBUTE_BYTES);
    if (attribute == ATTRIBUTE_PRIORITY) *value = stream->priority;
    if (held) memcpy(value, held, STREAM_ATTRIBUTE_BYTES);
    return STATUS_OK;
}

EXPORT Status cudaStreamCopyAttributes(Stream *to, Stream *from) {
    RUNTIME_CALL();
    TRY(stream_find(&to));
    TRY(stream_find(&from));
    for (u32 attribute = 0; attribute <= ATTRIBUTE_LAST && to != from; attribute++)
        if (map_get(&from->attributes, attribute))
            TRY(cudaStreamSetAttribute(to, attribute, map_get(&from->attributes, attribute)));
    return STATUS_OK;
}

EXPORT Status cudaStreamSynchronize(Stream *stream) {
    RUNTIME_CALL();
    TRY(stream_find(&stream));
    TRY(capture_forbid_stream(stream));
    stream_catch_up(stream);
    order_host_waits_for_queue(stream->queue);
    return call_fail(device_at(stream->handle.device)->failure);
}

// Work is always complete when it is asked about, which the program then knows.
EXPORT Status cudaStreamQuery(Stream *stream) {
    RUNTIME_CALL();
    return cudaStreamSynchronize(stream);
}

EXPORT Status cudaLaunchHostFunc(Stream *stream, void (*function)(void *), void *argument) {
    RUNTIME_CALL();
    REQUIRE_POINTER(function);
    Work work = work_new(WORK_CALLBACK);
    work.callback.function = function;
    work.callback.argument = argument;
    return stream_submit(stream, &work);
}

typedef struct Callback {
    void (*function)(Stream *stream, Status status, void *argument);
    Stream *stream;
    void *argument;
} Callback;

static void call_callback(void *data) {
    const Callback *callback = data;
    callback->function(callback->stream, STATUS_OK, callback->argument);
}

EXPORT Status cudaStreamAddCallback(Stream *stream, void (*function)(Stream *, Status, void *),
                                    void *argument, u32 flags) {
    RUNTIME_CALL();
    Callback callback = {function, stream, argument};
    REQUIRE_POINTER(function);
    REQUIRE_FLAGS(flags, 0);
    TRY(stream_find(&stream));
    if (stream->capture) return capture_forbid_stream(stream);
    return cudaLaunchHostFunc(stream, call_callback, &callback);
}

EXPORT Status cudaEventCreateWithFlags(Event **event, u32 flags) {
    RUNTIME_CALL();
    REQUIRE_POINTER(event);
    REQUIRE_FLAGS(flags, EVENT_BLOCKING | EVENT_UNTIMED | EVENT_INTERPROCESS);
    REQUIRE(!(flags & EVENT_INTERPROCESS) || flags & EVENT_UNTIMED,
            "cudaEventInterprocess needs cudaEventDisableTiming too");
    device_current();
    *event = handle_new(HANDLE_EVENT, sizeof **event);
    (*event)->flags = flags;
    return STATUS_OK;
}

EXPORT Status cudaEventCreate(Event **event) {
    RUNTIME_CALL();
    return cudaEventCreateWithFlags(event, 0);
}

EXPORT Status cudaEventDestroy(Event *event) {
    RUNTIME_CALL();
    TRY(handle_check(event, HANDLE_EVENT));
    event_destroy(event);
    return STATUS_OK;
}

enum { EVENT_EXTERNAL = 1 }; // in a capture, it becomes a node

static Status prepare_event_use(Stream **stream, const Event *event, u32 flags) {
    TRY(handle_check(event, HANDLE_EVENT));
    REQUIRE_FLAGS(flags, EVENT_EXTERNAL);
    TRY(stream_find(stream));
    return capture_admit(*stream);
}

static Status submit_event(Stream *stream, WorkKind kind, Event *event) {
    Work work = work_new(kind);
    work.event = event;
    return stream_submit(stream, &work);
}

EXPORT Status cudaEventRecordWithFlags(Event *event, Stream *stream, u32 flags) {
    RUNTIME_CALL();
    TRY(prepare_event_use(&stream, event, flags));
    if (event->handle.device != stream->handle.device)
        return call_misuse(STATUS_INVALID_RESOURCE_HANDLE,
                           "the event belongs to device %d, and the stream to device %d",
                           event->handle.device, stream->handle.device);
    return stream->capture && !flags ? capture_record(stream, event)
                                     : submit_event(stream, WORK_RECORD, event);
}

EXPORT Status cudaEventRecord(Event *event, Stream *stream) {
    RUNTIME_CALL();
    return cudaEventRecordWithFlags(event, stream, 0);
}

EXPORT Status cudaStreamWaitEvent(Stream *stream, Event *event, u32 flags) {
    RUNTIME_CALL();
    Status status;
    TRY(prepare_event_use(&stream, event, flags));
    return !flags && capture_wait(stream, event, &status) ? status
                                                          : submit_event(stream, WORK_WAIT, event);
}

EXPORT Status cudaEventSynchronize(Event *event) {
    RUNTIME_CALL();
    TRY(handle_check(event, HANDLE_EVENT));
    TRY(capture_forbid_event(event));
    order_host_waits_for_event(&event->clock);
    return STATUS_OK;
}

EXPORT Status cudaEventQuery(Event *event) {
    RUNTIME_CALL();
    return cudaEventSynchronize(event);
}

EXPORT Status cudaEventElapsedTime(float *milliseconds, Event *start, Event *end) {
    RUNTIME_CALL();
    Event *events[] = {start, end};
    for (int i = 0; i < 2; i++) {
        TRY(handle_check(events[i], HANDLE_EVENT));
        if (!events[i]->recorded || events[i]->flags & EVENT_UNTIMED)
            return call_misuse(STATUS_INVALID_RESOURCE_HANDLE, "the %s event %s",
                               i ? "second" : "first",
                               events[i]->recorded ? "has timing disabled" : "was never recorded");
        TRY(cudaEventSynchronize(events[i]));
    }
    GIVE(milliseconds, (float)((double)(end->time.tv_sec - start->time.tv_sec) * 1e3 +
                               (double)(end->time.tv_nsec - start->time.tv_nsec) * 1e-6));
}

EXPORT Status cudaEventElapsedTime_v2(float *milliseconds, Event *start, Event *end) {
    RUNTIME_CALL();
    return cudaEventElapsedTime(milliseconds, start, end);
}
