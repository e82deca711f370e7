#include "device/stream.h"
#include "device/capture.h"
#include "device/deferred.h"
#include "device/launch_options.h"
#include "device/ledger.h"

static _Thread_local Stream *per_thread[MAX_DEVICES];

static bool created;

bool streams_were_created(void) { return created; }

static Stream *make(QueueKind kind) {
    created |= kind != QUEUE_LEGACY;
    Stream *stream = handle_new(HANDLE_STREAM, sizeof(Stream));
    stream->id = stream->handle.serial;
    stream->queue = queue_create(kind, device_current()->index, call_occasion().stack);
    stream->legacy = kind == QUEUE_LEGACY;
    return stream;
}

void stream_set_priority(Stream *stream, int priority) {
    stream->priority = MIN(MAX(priority, STREAM_GREATEST_PRIORITY), 0);
}

Stream *stream_new(u32 flags, int priority) {
    Stream *stream = make(flags & STREAM_NON_BLOCKING ? QUEUE_NON_BLOCKING : QUEUE_BLOCKING);
    stream->flags = flags;
    stream_set_priority(stream, priority);
    return stream;
}

void stream_destroy(Stream *stream) {
    stream_catch_up(stream);
    if (stream->capture) capture_forget_stream(stream);
    queue_destroy(stream->queue);
    for (size_t i = 0; i < stream->attributes.capacity; i++)
        free(stream->attributes.entries[i].value);
    map_free(&stream->attributes);
    VEC_FREE(&stream->frontier);
    handle_destroy(stream);
}

Status stream_find(Stream **stream) {
    Device *device = device_current();
    if (!*stream) *stream = call_is_per_thread() ? STREAM_PER_THREAD : STREAM_LEGACY;
    if (*stream != STREAM_LEGACY && *stream != STREAM_PER_THREAD)
        return handle_check(*stream, HANDLE_STREAM);
    bool legacy = *stream == STREAM_LEGACY;
    Stream **kept = legacy ? &device->legacy : &per_thread[device->index];
    if (!*kept) *kept = make(legacy ? QUEUE_LEGACY : QUEUE_BLOCKING);
    (*kept)->built_in = true;
    *stream = *kept;
    return STATUS_OK;
}

Status stream_submit(Stream *stream, const Work *work) {
    TRY(stream_find(&stream));
    TRY(capture_admit(stream));
    Work issued = *work;
    if (work->kind == WORK_LAUNCH) {
        bool *starts_early = &issued.launch.shape.starts_early;
        *starts_early = *starts_early && launch_lets_next_start(stream->last_kernel);
        stream->last_kernel = work->launch.function;
    } else if (work->kind == WORK_COPY || work->kind == WORK_FILL) {
        stream->last_kernel = NULL;
    }
    if (stream->capture) return capture_add(stream, &issued);
    ledger_open(&issued);
    if (deferred_take(stream, &issued)) return STATUS_OK;
    stream_catch_up(work->kind == WORK_FREE || work->kind == WORK_GRAPH ? NULL : stream);
    return work_run(&issued, stream->queue);
}

void event_record(Event *event, Queue *queue) {
    order_record(&event->clock, queue);
    clock_gettime(CLOCK_MONOTONIC, &event->time);
    event->recorded = true;
    event->capture_id = 0;
}

void event_await(Event *event, Queue *queue) {
    if (event->recorded)
        order_wait(queue, &event->clock);
    else
        order_wait_unrecorded(queue, call_occasion().stack);
}

void event_destroy(Event *event) {
    clock_free(&event->clock);
    VEC_FREE(&event->frontier);
    handle_destroy(event);
}
