#include "device/stream.h"
#include "device/background.h"
#include "device/capture.h"
#include "device/shuffle.h"
#include "device/tensor_pool.h"
#include "device/waiting.h"

#include <string.h>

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
    clock_free(&stream->asked.work);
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

Status queue_submit(Queue *queue, const Work *work) {
    switch (work->kind) {
    case WORK_NOTHING: return STATUS_OK;
    case WORK_GRAPH: return graph_run(work->graph, queue, &host_agenda);
    case WORK_RECORD:
    case WORK_WAIT:
        TRY(handle_check(work->event, HANDLE_EVENT));
        if (work->kind == WORK_RECORD)
            event_record(work->event, work, queue);
        else
            event_await(work->event, queue);
        return STATUS_OK;
    default: return agenda_issue(&host_agenda, work, queue, HOLD_NONE);
    }
}

bool stream_is_blocked(const Stream *stream) {
    if (!host_agenda.oldest) return false;
    Clock work = {0};
    order_outstanding_in_queue(&work, stream->queue);
    bool blocked = agenda_has(&host_agenda, &work);
    clock_free(&work);
    return blocked;
}

// The program may change pageable memory as soon as the call returns. A card takes a small piece at
// once, and for a large one waits its turn.
static void stage_upload(Stream *stream, Work *work) {
    enum { MOST_STAGED = 64 << 10 };
    const Transfer *transfer = &work->copy.transfer;
    if (!stream_is_blocked(stream) || !copy_is_from_pageable(transfer)) return;
    if (transfer->width > MOST_STAGED || transfer->height > 1 || transfer->depth > 1 ||
        !transfer->from.address) {
        drain_stream(stream);
        return;
    }
    work->data = memory_pointer(transfer->from.address);
    work->data_size = transfer->width - transfer->from_host.excess;
}

// cudaMemcpyPeer follows all earlier work of its devices, and all their later work follows it.
static Status submit_between_peers(Stream *stream, const Work *work) {
    Clock clock = {0};
    FOR_EACH_BIT (device, work->copy.peers) order_outstanding_in_device(&clock, (int)device);
    order_wait(stream->queue, &clock);
    shuffle_release_before(stream);
    Status status = queue_submit(stream->queue, work);
    order_record(&clock, stream->queue);
    FOR_EACH_BIT (device, work->copy.peers) order_device_waits((int)device, &clock);
    clock_free(&clock);
    return status;
}

static Status issue(Stream *stream, Work *work) {
    if (shuffle_holds(stream, work))
        return agenda_issue(&host_agenda, work, stream->queue, HOLD_BY_SEED);
    if (work->kind != WORK_RECORD && work->kind != WORK_WAIT) shuffle_release_before(stream);
    if (work->kind != WORK_COPY) return queue_submit(stream->queue, work);
    if (work->copy.peers && !work->copy.transfer.asynchronous)
        return submit_between_peers(stream, work);
    stage_upload(stream, work);
    return queue_submit(stream->queue, work);
}

Status stream_submit(Stream *stream, const Work *work) {
    shuffle_host_threads();
    TRY(stream_find(&stream));
    TRY(capture_admit(stream));
    if (stream->capture) return capture_add(stream, work);
    tensor_pool_before_work(stream, work);
    Work issued = *work;
    issued.mark = capture_mark_escape(work);
    double began = background_call_begins();
    Status status = issue(stream, &issued);
    background_call_ends(began);
    return status;
}
