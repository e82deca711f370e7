// Vector clocks over streams. A queue takes a track when it first runs something, and a destroyed
// queue's track passes to one that follows all its work, so clocks stay as narrow as the program's
// concurrency however many streams and graph nodes come and go.
#include "check/streams/order.h"

#include "base/settings.h"
#include "check/init/history.h"
#include "check/numeric/report.h"
#include "check/perf/traffic.h"
#include "check/streams/pending.h"
#include "check/streams/watch.h"

enum { NO_TRACK = -1 };

struct Queue {
    QueueKind kind;
    int device, track;
    StackId created, unrecorded_wait;
    Clock clock;
};

typedef struct Track {
    u64 last_tick;
    bool taken;
} Track;

typedef struct DeviceOrder {
    Clock all, legacy, blocking; // the work of those queues
    u64 queues[QUEUE_GRAPH_NODE + 1];
} DeviceOrder;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(Track) tracks;
static VEC(DeviceOrder) devices;
static Clock host; // what the host knows to be complete
static u64 ticks, queue_count;

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }

__attribute__((constructor)) static void hold_lock_over_fork(void) {
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

void clock_free(Clock *clock) { VEC_FREE(clock); }

void clock_add(Clock *clock, Moment moment) {
    while (clock->count <= moment.track) VEC_PUSH(clock, 0);
    clock->items[moment.track] = MAX(clock->items[moment.track], moment.tick);
}

void clock_join(Clock *clock, const Clock *other) {
    for (u32 track = 0; track < other->count; track++)
        clock_add(clock, (Moment){track, other->items[track]});
}

static DeviceOrder *device_at(int device) {
    while (devices.count <= (size_t)device) VEC_PUSH(&devices, (DeviceOrder){0});
    return &devices.items[device];
}

Queue *queue_create(QueueKind kind, int device, StackId created) {
    Queue *queue = xalloc(sizeof *queue);
    *queue = (Queue){.kind = kind, .device = device, .track = NO_TRACK, .created = created};
    take_lock();
    device_at(device)->queues[kind]++;
    queue_count++;
    drop_lock();
    return queue;
}

void queue_destroy(Queue *queue) {
    take_lock();
    if (queue->track != NO_TRACK) tracks.items[queue->track].taken = false;
    device_at(queue->device)->queues[queue->kind]--;
    queue_count--;
    drop_lock();
    clock_free(&queue->clock);
    free(queue);
}

bool queue_is_stream(const Queue *queue) { return queue->kind != QUEUE_GRAPH_NODE; }

// The legacy stream and blocking streams each wait for what the other was given earlier.
static void catch_up(Queue *queue) {
    const DeviceOrder *device = device_at(queue->device);
    if (queue->kind == QUEUE_LEGACY) clock_join(&queue->clock, &device->blocking);
    if (queue->kind <= QUEUE_BLOCKING) clock_join(&queue->clock, &device->legacy);
    clock_join(&queue->clock, &host);
}

static void publish(const Queue *queue) {
    DeviceOrder *device = device_at(queue->device);
    if (queue->kind == QUEUE_LEGACY) clock_join(&device->legacy, &queue->clock);
    if (queue->kind == QUEUE_BLOCKING) clock_join(&device->blocking, &queue->clock);
    clock_join(&device->all, &queue->clock);
}

void order_record(Clock *event, Queue *queue) {
    take_lock();
    catch_up(queue);
    publish(queue);
    event->count = 0;
    clock_join(event, &queue->clock);
    drop_lock();
}

void order_wait(Queue *queue, const Clock *event) {
    take_lock();
    catch_up(queue);
    clock_join(&queue->clock, event);
    publish(queue);
    drop_lock();
}

void order_wait_unrecorded(Queue *queue, StackId stack) {
    take_lock();
    queue->unrecorded_wait = stack;
    drop_lock();
}

static void host_learns(const Clock *clock) {
    clock_join(&host, clock);
    watch_retire(&host);
    numeric_host_waited();
}

void order_host_waits_for_event(const Clock *event) {
    take_lock();
    host_learns(event);
    drop_lock();
}

void order_host_waits_for_queue(Queue *queue) {
    take_lock();
    catch_up(queue);
    queue->unrecorded_wait = 0;
    host_learns(&queue->clock);
    drop_lock();
}

void order_host_waits_for_device(int device) {
    take_lock();
    host_learns(&device_at(device)->all);
    drop_lock();
}

static bool follows_track(const Queue *queue, u32 track) {
    return clock_follows(&queue->clock, (Moment){track, tracks.items[track].last_tick});
}

static int take_track(const Queue *queue) {
    u32 track = 0;
    while (track < tracks.count && (tracks.items[track].taken || !follows_track(queue, track)))
        track++;
    if (track == tracks.count) VEC_PUSH(&tracks, (Track){0});
    tracks.items[track].taken = true;
    return (int)track;
}

// Whether unfinished work, or a queue that exists, is free to run beside this queue's next work.
static bool has_company(const Queue *queue) {
    if (queue->kind == QUEUE_GRAPH_NODE) return true;
    for (u32 track = 0; track < tracks.count; track++)
        if (!follows_track(queue, track)) return true;
    const u64 *counts = device_at(queue->device)->queues;
    u64 ordered = queue->kind == QUEUE_NON_BLOCKING ? 1
                  : queue->kind == QUEUE_BLOCKING   ? 1 + counts[QUEUE_LEGACY]
                                                    : counts[QUEUE_LEGACY] + counts[QUEUE_BLOCKING];
    return queue_count > ordered;
}

bool order_is_busy(Queue *queue) {
    bool busy = false;
    take_lock();
    catch_up(queue);
    for (u32 track = 0; track < queue->clock.count; track++)
        busy |= queue->clock.items[track] &&
                !clock_follows(&host, (Moment){track, queue->clock.items[track]});
    drop_lock();
    return busy;
}

bool order_has_company(Queue *queue) {
    take_lock();
    catch_up(queue);
    bool company = has_company(queue);
    drop_lock();
    return company;
}

Footprint *order_begin(Queue *queue, OperationKind kind, Occasion occasion) {
    const Settings *chosen = settings();
    if (!(chosen->checks & (CHECK_RACE | CHECK_INIT)) && !chosen->perf) return NULL;
    Footprint *footprint = footprint_new();
    take_lock();
    catch_up(queue);
    bool exact = kind != OPERATION_LAUNCH || chosen->perf || chosen->plain_paths ||
                 (chosen->checks & CHECK_RACE && has_company(queue));
    if (queue->track == NO_TRACK) queue->track = take_track(queue);
    Moment moment = {(u32)queue->track, ++ticks};
    tracks.items[queue->track].last_tick = moment.tick;
    clock_add(&queue->clock, moment);
    publish(queue);
    clock_join(&footprint->clock, &queue->clock);
    footprint->operation = (Operation){.kind = kind,
                                       .moment = moment,
                                       .occasion = occasion,
                                       .queue_kind = queue->kind,
                                       .queue_created = queue->created,
                                       .unrecorded_wait = queue->unrecorded_wait,
                                       .exact = exact};
    drop_lock();
    return footprint;
}

Footprint *order_begin_launch(Queue *queue, const LaunchInfo *launch) {
    Footprint *footprint = order_begin(queue, OPERATION_LAUNCH, (Occasion){.stack = launch->stack});
    if (footprint) footprint->operation.launch = *launch;
    return footprint;
}

Footprint *order_begin_call(Queue *queue, Occasion occasion) {
    return order_begin(queue, OPERATION_CALL, occasion);
}

static void note_use(const Operation *operation, const OperationSite *site) {
    if (operation->kind == OPERATION_ALLOCATE || operation->kind == OPERATION_FREE) return;
    if (site->place && touch_stores(site->touch) && site->allocation->kind != MEMORY_HEAP)
        history_store(site->allocation, &operation->launch, site->place, site->bytes.hull);
    if (settings()->perf && site->touch != TOUCH_WRITE)
        traffic_read(site->allocation, &site->bytes);
}

void order_end(Footprint *footprint) {
    if (!footprint) return;
    footprint_finish(footprint);
    VEC_EACH (site, &footprint->sites) note_use(&footprint->operation, *site);
    take_lock();
    if (settings()->checks & CHECK_RACE) {
        watch_add(footprint, &host);
        pending_add(footprint, &host);
    }
    if (footprint->host_waits) host_learns(&footprint->clock);
    drop_lock();
    footprint_free(footprint);
}

void order_forget(Allocation *allocation) {
    take_lock();
    pending_forget(allocation);
    watch_forget(allocation);
    drop_lock();
}
