// Random programs of streams, events, waits, queries and the host's own accesses, judged against a
// plain model that keeps the whole order as sets. Some operations run long after they were issued.
#include "base/settings.h"
#include "check/streams/order.h"
#include "check/streams/watch.h"
#include "finding/journal.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum { TRACES = 1500, OPERATIONS = 64, STREAMS = 6, EVENTS = 3, DEVICES = 2, BYTES = 512 };

typedef u64 Set; // of operations

typedef struct ModelOperation {
    Set follows;
    Range bytes;
    Touch touch;
    Queue *ticket; // until it has run
} ModelOperation;

typedef struct ModelStream {
    Queue *queue;
    QueueKind kind;
    int device;
    Set follows;
} ModelStream;

static struct Model {
    u64 random;
    Allocation *allocation;
    ModelOperation operations[OPERATIONS];
    u32 count;
    bool pinned;  // the host takes part, and there are no atomics, which it could take for flags
    Set forgiven; // since the host has had its one finding about them
    Set host, ran, all[DEVICES], legacy[DEVICES], blocking[DEVICES], barrier[DEVICES];
    ModelStream streams[STREAMS]; // the first are the devices' default streams
    Set recorded[EVENTS];
    Clock events[EVENTS];
} model;

static u32 races, quiet, host_races, host_quiet;

static u32 pick(u32 count) {
    return (u32)((model.random = hash_mix(model.random, 1)) >> 20) % count;
}

static void open_stream(ModelStream *stream) {
    long index = stream - model.streams;
    if (stream->queue) queue_destroy(stream->queue);
    *stream = (ModelStream){.kind = index < DEVICES ? QUEUE_LEGACY : QUEUE_BLOCKING + pick(2),
                            .device = index < DEVICES ? (int)index : pick(4) == 0};
    stream->queue = queue_create(stream->kind, stream->device, 0);
}

static Set outstanding(const ModelStream *stream) {
    Set set = stream->follows | model.barrier[stream->device];
    if (stream->kind == QUEUE_LEGACY) set |= model.blocking[stream->device];
    return stream->kind == QUEUE_NON_BLOCKING ? set : set | model.legacy[stream->device];
}

static Set extend(ModelStream *stream, Set more) {
    stream->follows = outstanding(stream) | more;
    model.all[stream->device] |= stream->follows;
    if (stream->kind == QUEUE_LEGACY) model.legacy[stream->device] |= stream->follows;
    if (stream->kind == QUEUE_BLOCKING) model.blocking[stream->device] |= stream->follows;
    return stream->follows;
}

static bool conflict(const ModelOperation *a, const ModelOperation *b) {
    return MAX(a->bytes.begin, b->bytes.begin) < MIN(a->bytes.end, b->bytes.end) &&
           a->touch != TOUCH_POLL && b->touch != TOUCH_POLL &&
           (a->touch == TOUCH_WRITE || a->touch != b->touch);
}

static void run(u32 index) {
    ModelOperation *now = &model.operations[index];
    bool expected = false;
    for (u32 i = 0; i < model.count; i++)
        expected |= (model.ran & ~now->follows) >> i & 1 && conflict(now, &model.operations[i]);
    u64 before = finding_total(1U << FINDING_STREAM_RACE);
    Footprint *footprint = order_begin_call(now->ticket, (Occasion){.call = "an operation"});
    footprint_add(footprint, 0, model.allocation, now->bytes.begin, now->bytes.end, now->touch,
                  NULL);
    order_end(footprint);
    ticket_end(now->ticket, NULL);
    assert_int_equal(finding_total(1U << FINDING_STREAM_RACE) > before, expected);
    *(expected ? &races : &quiet) += 1;
    model.ran |= UINT64_C(1) << index;
}

static void run_all(Set wanted) {
    for (u32 i = 0; i < model.count; i++)
        if ((wanted & ~model.ran) >> i & 1) run(i);
}

static void issue(ModelStream *stream) {
    u32 begin = pick(BYTES / 8) * 8, size = 1U << pick(9);
    ModelOperation *now = &model.operations[model.count];
    *now = (ModelOperation){extend(stream, UINT64_C(1) << model.count++) | model.host,
                            {begin, MIN(begin + size, BYTES)},
                            pick(model.pinned ? TOUCH_WRITE + 1 : TOUCH_POLL + 1),
                            ticket_new(stream->queue, (CaptureMark){0})};
    // A poll of one word would be taken for a flag, which orders work in ways of its own.
    if (now->touch == TOUCH_POLL)
        now->bytes = (Range){begin / 16 * 16, align_up(now->bytes.end, 16)};
    if (pick(4)) run_all(now->follows);
}

static void touch_on_host(void) {
    u32 begin = pick(BYTES / 4) * 4;
    ModelOperation now = {.bytes = {begin, begin + 4}, .touch = pick(TOUCH_WRITE + 1)};
    bool expected = false;
    for (u32 i = 0; i < model.count; i++)
        expected |= (model.ran & ~model.host & ~model.forgiven) >> i & 1 &&
                    conflict(&now, &model.operations[i]);
    u64 before = finding_total(1U << FINDING_STREAM_RACE);
    watch_judge(
        &(HostAccess){.address = model.allocation->base + begin, .size = 4, .touch = now.touch});
    assert_int_equal(finding_total(1U << FINDING_STREAM_RACE) > before, expected);
    *(expected ? &host_races : &host_quiet) += 1;
    if (expected) model.forgiven = model.ran;
}

// A query that is answered "no" looks at the clock and learns nothing.
static void wait_or_ask(Set work, const Clock *clock) {
    assert_int_equal(order_host_knows(clock), !(work & ~model.host));
    for (u32 i = 0; i < model.count; i++)
        if (!(model.ran >> i & 1))
            assert_int_equal(ticket_is_in(model.operations[i].ticket, clock), work >> i & 1);
    if (pick(2)) return;
    run_all(work);
    order_host_waits_for_event(clock);
    model.host |= work;
}

static void take_step(void) {
    ModelStream *stream = &model.streams[pick(STREAMS)];
    u32 event = pick(EVENTS);
    Clock clock = {0};
    switch (pick(16)) {
    case 0:
    case 1:
        order_record(&model.events[event], stream->queue);
        model.recorded[event] = extend(stream, 0);
        break;
    case 2:
    case 3:
        order_wait(stream->queue, &model.events[event]);
        extend(stream, model.recorded[event]);
        break;
    case 4: wait_or_ask(model.recorded[event], &model.events[event]); break;
    case 5:
        order_outstanding_in_queue(&clock, stream->queue);
        wait_or_ask(outstanding(stream), &clock);
        break;
    case 6:
        run_all(model.all[stream->device]);
        order_host_waits_for_device(stream->device);
        model.host |= model.all[stream->device];
        break;
    case 7:
        if (stream->kind != QUEUE_LEGACY) open_stream(stream);
        break;
    case 8:
        if (pick(4)) break;
        order_device_waits(stream->device, &model.events[event]);
        model.barrier[stream->device] |= model.recorded[event];
        model.all[stream->device] |= model.recorded[event];
        break;
    case 9:
    case 10:
        if (model.pinned) touch_on_host();
        break;
    default: issue(stream); break;
    }
    clock_free(&clock);
}

static void agrees_with_the_model(void **state) {
    (void)state;
    for (u64 trace = 1; trace <= TRACES; trace++) {
        model = (struct Model){.random = trace, .pinned = trace % 2};
        model.allocation = memory_allocate(model.pinned ? MEMORY_PINNED : MEMORY_DEVICE, 0, BYTES,
                                           NULL, (Occasion){.call = "test"});
        for (u32 i = 0; i < STREAMS; i++) open_stream(&model.streams[i]);
        while (model.count < OPERATIONS) take_step();
        run_all(UINT64_MAX);
        for (int device = 0; device < DEVICES; device++) order_host_waits_for_device(device);
        for (u32 i = 0; i < STREAMS; i++) queue_destroy(model.streams[i].queue);
        for (u32 i = 0; i < EVENTS; i++) clock_free(&model.events[i]);
        order_forget(model.allocation);
        memory_free(model.allocation, model.allocation->allocated);
    }
    assert_true(MIN(MIN(races, quiet), MIN(host_races, host_quiet)) > TRACES);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
