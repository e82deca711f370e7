// Streams, events and host functions.
#include "cuda/common/api.h"
#include "device/capture.h"

Status api_stream_create_with_priority(Stream **stream, u32 flags, int priority) {
    TRY(option_check_flags(OPTIONS_STREAM_FLAGS, flags));
    GIVE(stream, stream_new(flags, priority));
}

Status api_stream_destroy(Stream *stream) {
    TRY(stream_find(&stream));
    if (stream->built_in)
        return call_misuse(STATUS_INVALID_RESOURCE_HANDLE, "a default stream cannot be destroyed");
    stream_destroy(stream);
    return STATUS_OK;
}

Status api_stream_get_flags(Stream *stream, u32 *result) {
    TRY(stream_find(&stream));
    GIVE(result, stream->flags);
}

Status api_stream_get_priority(Stream *stream, int *result) {
    TRY(stream_find(&stream));
    GIVE(result, stream->priority);
}

Status api_stream_get_id(Stream *stream, u64 *result) {
    TRY(stream_find(&stream));
    GIVE(result, stream->id);
}

Status api_stream_get_device(Stream *stream, int *result) {
    TRY(stream_find(&stream));
    GIVE(result, stream->handle.device);
}

Status api_stream_synchronize(Stream *stream) {
    TRY(stream_find(&stream));
    TRY(capture_forbid_stream(stream));
    stream_catch_up(stream);
    order_host_waits_for_queue(stream->queue);
    return call_fail(device_at(stream->handle.device)->failure);
}

Status api_launch_host_func(Stream *stream, HostFunction *function, void *argument) {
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

Status api_stream_add_callback(Stream *stream, StreamCallback *function, void *argument,
                               u32 flags) {
    Callback callback = {function, stream, argument};
    REQUIRE_POINTER(function);
    REQUIRE_NO_FLAGS(flags);
    TRY(stream_find(&stream));
    if (stream->capture) return capture_forbid_stream(stream);
    return api_launch_host_func(stream, call_callback, &callback);
}

Status api_event_create_with_flags(Event **event, u32 flags) {
    REQUIRE_POINTER(event);
    TRY(option_check_flags(OPTIONS_EVENT_FLAGS, flags));
    REQUIRE(!(flags & EVENT_INTERPROCESS) || flags & EVENT_UNTIMED,
            "cudaEventInterprocess needs cudaEventDisableTiming too");
    device_current();
    *event = handle_new(HANDLE_EVENT, sizeof **event);
    (*event)->flags = flags;
    return STATUS_OK;
}

Status api_event_destroy(Event *event) {
    TRY(handle_check(event, HANDLE_EVENT));
    event_destroy(event);
    return STATUS_OK;
}

// The only flag is "external", with which a capture makes a node of the record or the wait.
static Status prepare_event_use(Stream **stream, const Event *event, u32 flags) {
    TRY(handle_check(event, HANDLE_EVENT));
    TRY(option_check_flags(OPTIONS_EVENT_USE_FLAGS, flags));
    TRY(stream_find(stream));
    if (flags && !(*stream)->capture)
        return call_misuse(STATUS_ILLEGAL_STATE,
                           "its flag is only for a stream that is being captured");
    return capture_admit(*stream);
}

static Status submit_event(Stream *stream, WorkKind kind, Event *event) {
    Work work = work_new(kind);
    work.event = event;
    return stream_submit(stream, &work);
}

Status api_event_record_with_flags(Event *event, Stream *stream, u32 flags) {
    TRY(prepare_event_use(&stream, event, flags));
    if (event->handle.device != stream->handle.device)
        return call_misuse(STATUS_INVALID_RESOURCE_HANDLE,
                           "the event belongs to device %d, and the stream to device %d",
                           event->handle.device, stream->handle.device);
    return stream->capture && !flags ? capture_record(stream, event)
                                     : submit_event(stream, WORK_RECORD, event);
}

Status api_stream_wait_event(Stream *stream, Event *event, u32 flags) {
    Status status;
    TRY(prepare_event_use(&stream, event, flags));
    return !flags && capture_wait(stream, event, &status) ? status
                                                          : submit_event(stream, WORK_WAIT, event);
}

Status api_event_synchronize(Event *event) {
    TRY(handle_check(event, HANDLE_EVENT));
    TRY(capture_forbid_event(event));
    order_host_waits_for_event(&event->clock);
    return STATUS_OK;
}

Status api_event_elapsed_time(float *milliseconds, Event *start, Event *end) {
    Event *events[] = {start, end};
    for (int i = 0; i < 2; i++) {
        TRY(handle_check(events[i], HANDLE_EVENT));
        if (!events[i]->recorded || events[i]->flags & EVENT_UNTIMED)
            return call_misuse(STATUS_INVALID_RESOURCE_HANDLE, "the %s event %s",
                               i ? "second" : "first",
                               events[i]->recorded ? "has timing disabled" : "was never recorded");
        TRY(api_event_synchronize(events[i]));
    }
    GIVE(milliseconds, (float)((double)(end->time.tv_sec - start->time.tv_sec) * 1e3 +
                               (double)(end->time.tv_nsec - start->time.tv_nsec) * 1e-6));
}
