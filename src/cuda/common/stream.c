// Streams, events and host functions.
#include "cuda/common/api.h"
#include "device/capture.h"
#include "device/printout.h"
#include "device/waiting.h"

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
    int device = stream->handle.device;
    wait_for_stream(stream);
    graphs_release_objects();
    return call_fail(device_at(device)->failure);
}

static Status answer(bool done, int device) {
    return call_fail(device_at(device)->failure ?: done ? STATUS_OK : STATUS_NOT_READY);
}

Status api_stream_query(Stream *stream) {
    TRY(stream_find(&stream));
    TRY(capture_forbid_stream(stream));
    Clock work = {0};
    int device = stream->handle.device;
    order_outstanding_in_queue(&work, stream->queue);
    bool done = query_work(&work, &stream->asked);
    clock_free(&work);
    return answer(done, device);
}

Status api_launch_host_func(Stream *stream, HostFunction *function, void *argument) {
    REQUIRE_POINTER(function);
    Work work = work_new(WORK_CALLBACK);
    work.callback.function = function;
    work.callback.argument = argument;
    printout_flush();
    return stream_submit(stream, &work);
}

Status api_stream_add_callback(Stream *stream, StreamCallback *function, void *argument,
                               u32 flags) {
    Work work = work_new(WORK_CALLBACK);
    work.callback.with_status = function;
    work.callback.stream = stream;
    work.callback.argument = argument;
    REQUIRE_POINTER(function);
    REQUIRE_NO_FLAGS(flags);
    TRY(stream_find(&stream));
    if (stream->capture) return capture_forbid_stream(stream);
    printout_flush();
    return stream_submit(stream, &work);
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
    if (stream->capture && !flags) return capture_record(stream, event);
    TRY(submit_event(stream, WORK_RECORD, event));
    // See sharing.c.
    if (event->shared && !stream->capture) wait_for_work(&event->clock);
    return STATUS_OK;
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
    int device = event->handle.device;
    wait_for_work(&event->clock);
    return answer(true, device);
}

Status api_event_query(Event *event) {
    TRY(handle_check(event, HANDLE_EVENT));
    TRY(capture_forbid_event(event));
    int device = event->handle.device;
    return answer(query_work(&event->clock, &event->asked), device);
}

Status api_event_elapsed_time(float *milliseconds, Event *start, Event *end) {
    Event *events[] = {start, end};
    for (int i = 0; i < 2; i++) {
        TRY(handle_check(events[i], HANDLE_EVENT));
        if (!events[i]->recorded || events[i]->flags & EVENT_UNTIMED)
            return call_misuse(STATUS_INVALID_RESOURCE_HANDLE, "the %s event %s",
                               i ? "second" : "first",
                               events[i]->recorded ? "has timing disabled" : "was never recorded");
        TRY(capture_forbid_event(events[i]));
    }
    REQUIRE_POINTER(milliseconds);
    Clock both = {0};
    clock_join(&both, &start->clock);
    clock_join(&both, &end->clock);
    bool done = query_work(&both, &end->asked);
    clock_free(&both);
    event_note_answer(end, done);
    // A real GPU has given its own time.
    if (done && memory_holds_bytes()) *milliseconds = (float)((end->time - start->time) * 1e3);
    return answer(done, end->handle.device);
}
