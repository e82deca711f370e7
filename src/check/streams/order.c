// A queue's clock leaves out what the host knows, since every later operation follows that anyway.
// That keeps the clocks of most streams at one or two entries.
#include "check/streams/order.h"

#include "base/settings.h"
#include "check/access/namesake.h"
#include "check/init/history.h"
#include "check/numeric/report.h"
#include "check/perf/traffic.h"
#include "check/streams/escape.h"
#include "check/streams/pending.h"
#include "check/streams/tracks.h"
#include "check/streams/watch.h"

struct Queue {
    QueueKind kind;
    int device;
    StackId created, unrecorded_wait;
    Moment latest, latest_launch; // the tick is 0 before it has a track
    Clock clock;
    Clock last_awaited; // the next is likely to differ from it much less than from `clock`
    u64 seen_legacy, seen_barrier; // the versions of its device's that `clock` includes
    u64 alone_at;                  // the count of operations when it last had no company

    // Of a ticket.
    bool is_ticket, has_company;
    Clock host, taken_in;
    CaptureMark mark;
    Queue *older, *newer;
};

typedef struct DeviceOrder {
    Clock unknown;  // the work of its other streams since the host last waited for all of it
    Clock legacy;   // that of the default stream
    Clock blocking; // that of blocking streams since the default stream was last given any
    Clock barrier;  // what every stream follows
    u64 legacy_version, barrier_version;
    u64 queues[QUEUE_KIND_COUNT];
} DeviceOrder;

// Whoever follows `moment` follows `others` too. That became known only after clocks with the
// moment had been copied, so each is amended when it is used.
typedef struct Amendment {
    Moment moment;
    Clock others;
} Amendment;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(DeviceOrder) devices;
static VEC(Amendment) amendments;
static Clock host; // what the host knows to be complete
static Queue *oldest_ticket, *newest_ticket;
static u64 queue_count, operations;

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }

__attribute__((constructor)) static void hold_lock_over_fork(void) {
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

static DeviceOrder *device_at(int device) {
    while (devices.count <= (size_t)device) VEC_PUSH(&devices, (DeviceOrder){0});
    return &devices.items[device];
}

Queue *queue_create(QueueKind kind, int device, StackId created) {
    Queue *queue = xalloc(sizeof *queue);
    *queue = (Queue){.kind = kind, .device = device, .created = created, .alone_at = UINT64_MAX};
    take_lock();
    device_at(device)->queues[kind]++;
    queue_count++;
    drop_lock();
    return queue;
}

void queue_destroy(Queue *queue) {
    take_lock();
    if (queue->latest.tick) track_give_back(queue->latest.track);
    device_at(queue->device)->queues[queue->kind]--;
    queue_count--;
    drop_lock();
    clock_free(&queue->clock);
    clock_free(&queue->last_awaited);
    free(queue);
}

bool queue_is_stream(const Queue *queue) { return queue->kind <= QUEUE_NON_BLOCKING; }

// The legacy stream and blocking streams each wait for what the other was given earlier.
static void catch_up(Queue *queue) {
    DeviceOrder *device = device_at(queue->device);
    if (queue->kind == QUEUE_LEGACY) {
        clock_join(&queue->clock, &device->blocking);
        clock_free(&device->blocking);
    } else if (queue->kind == QUEUE_BLOCKING && queue->seen_legacy != device->legacy_version) {
        // The default stream's clock has all that this one had.
        clock_set(&queue->clock, &device->legacy);
        queue->seen_legacy = device->legacy_version;
    }
    if (queue_is_stream(queue) && queue->seen_barrier != device->barrier_version) {
        clock_join(&queue->clock, &device->barrier);
        if (queue->kind == QUEUE_BLOCKING) clock_join(&device->blocking, &device->barrier);
        queue->seen_barrier = device->barrier_version;
    }
}

static void publish_legacy(const Queue *queue) {
    if (queue->kind != QUEUE_LEGACY) return;
    DeviceOrder *device = device_at(queue->device);
    clock_set(&device->legacy, &queue->clock);
    device->legacy_version++;
}

// The work of graph nodes and of kernels' streams reaches the device through the stream that
// waits for it.
static void follow(Queue *queue, const Clock *others) {
    DeviceOrder *device = device_at(queue->device);
    clock_join(&queue->clock, others);
    publish_legacy(queue);
    if (queue->kind == QUEUE_BLOCKING) clock_join(&device->blocking, others);
    if (queue->kind == QUEUE_BLOCKING || queue->kind == QUEUE_NON_BLOCKING)
        clock_join(&device->unknown, others);
}

static void add_outstanding(Clock *into, const Queue *queue) {
    const DeviceOrder *device = device_at(queue->device);
    bool behind = queue->kind == QUEUE_BLOCKING && queue->seen_legacy != device->legacy_version;
    clock_join(into, behind ? &device->legacy : &queue->clock);
    if (queue->kind == QUEUE_LEGACY) clock_join(into, &device->blocking);
    if (queue_is_stream(queue)) clock_join(into, &device->barrier);
}

static bool has_company(const Queue *queue) {
    if (!queue_is_stream(queue)) return true;
    const u64 *counts = device_at(queue->device)->queues;
    u64 ordered = queue->kind == QUEUE_NON_BLOCKING ? 1
                  : queue->kind == QUEUE_BLOCKING   ? 1 + counts[QUEUE_LEGACY]
                                                    : counts[QUEUE_LEGACY] + counts[QUEUE_BLOCKING];
    if (queue_count > ordered) return true;
    if (queue->alone_at == operations) return false;
    Clock followed = {0};
    add_outstanding(&followed, queue);
    bool alone = tracks_all_followed(&followed, &host);
    clock_free(&followed);
    return !alone;
}

// Gives the queue's next operation its moment. Returns whether it has company.
static bool tick(Queue *queue) {
    DeviceOrder *device = device_at(queue->device);
    catch_up(queue);
    bool company = has_company(queue);
    if (!queue->latest.tick || queue->latest.tick == UINT32_MAX)
        queue->latest.track = track_take(&queue->clock, &host);
    queue->latest = track_tick(queue->latest.track);
    clock_add(&queue->clock, queue->latest);
    publish_legacy(queue);
    if (queue->kind == QUEUE_BLOCKING) clock_add(&device->blocking, queue->latest);
    if (queue->kind == QUEUE_BLOCKING || queue->kind == QUEUE_NON_BLOCKING)
        clock_add(&device->unknown, queue->latest);
    operations++;
    if (!company) queue->alone_at = operations;
    return company;
}

static void amend(Clock *clock) {
    VEC_EACH (amendment, &amendments)
        if (clock_follows(clock, amendment->moment)) clock_join(clock, &amendment->others);
}

void order_record(Clock *event, Queue *queue) {
    take_lock();
    catch_up(queue);
    publish_legacy(queue);
    clock_set(event, &queue->clock);
    drop_lock();
}

void order_wait(Queue *queue, const Clock *event) {
    take_lock();
    catch_up(queue);
    Clock news = {0};
    clock_set_news(&news, event, &queue->last_awaited);
    clock_set(&queue->last_awaited, event);
    follow(queue, &news);
    clock_free(&news);
    drop_lock();
}

void order_wait_unrecorded(Queue *queue, StackId stack) { queue->unrecorded_wait = stack; }

void order_outstanding_in_queue(Clock *into, const Queue *queue) {
    take_lock();
    add_outstanding(into, queue);
    drop_lock();
}

void order_outstanding_in_device(Clock *into, int device) {
    take_lock();
    clock_join(into, &device_at(device)->unknown);
    clock_join(into, &device_at(device)->legacy);
    clock_join(into, &device_at(device)->barrier);
    drop_lock();
}

void order_device_waits(int device, const Clock *clock) {
    take_lock();
    clock_join(&device_at(device)->barrier, clock);
    device_at(device)->barrier_version++;
    drop_lock();
}

// What the host knew when the oldest work that has yet to run was issued.
static const Clock *known_to_all(void) { return oldest_ticket ? &oldest_ticket->host : &host; }

static void host_learns(const Clock *clock) {
    clock_join(&host, clock);
    amend(&host);
    size_t kept = 0;
    VEC_EACH (amendment, &amendments) {
        if (clock_follows(known_to_all(), amendment->moment))
            clock_free(&amendment->others);
        else
            amendments.items[kept++] = *amendment;
    }
    amendments.count = kept;
    watch_retire(&host);
    numeric_host_waited();
}

void order_host_waits_for_event(const Clock *event) {
    take_lock();
    host_learns(event);
    drop_lock();
}

void order_host_waits_for_device(int device) {
    Clock all = {0};
    order_outstanding_in_device(&all, device);
    take_lock();
    host_learns(&all);
    if (clock_covers(&all, &device_at(device)->unknown)) clock_free(&device_at(device)->unknown);
    drop_lock();
    clock_free(&all);
}

bool order_host_knows(const Clock *clock) {
    take_lock();
    bool known = clock_covers(&host, clock);
    drop_lock();
    return known;
}

Queue *ticket_new(Queue *queue, CaptureMark mark) {
    Queue *ticket = xrealloc(NULL, sizeof *ticket);
    take_lock();
    bool company = tick(queue);
    *ticket = (Queue){.kind = queue->kind,
                      .device = queue->device,
                      .created = queue->created,
                      .unrecorded_wait = queue->unrecorded_wait,
                      .latest = queue->latest,
                      .is_ticket = true,
                      .has_company = company,
                      .mark = mark,
                      .older = newest_ticket};
    clock_set(&ticket->clock, &queue->clock);
    clock_set(&ticket->host, &host);
    *(newest_ticket ? &newest_ticket->newer : &oldest_ticket) = ticket;
    newest_ticket = ticket;
    drop_lock();
    return ticket;
}

void ticket_end(Queue *ticket, Queue *origin) {
    take_lock();
    *(ticket->older ? &ticket->older->newer : &oldest_ticket) = ticket->newer;
    *(ticket->newer ? &ticket->newer->older : &newest_ticket) = ticket->older;
    if (ticket->taken_in.ticks && origin) {
        follow(origin, &ticket->taken_in);
    } else if (ticket->taken_in.ticks) {
        VEC_PUSH(&amendments, (Amendment){.moment = ticket->latest});
        clock_set(&VEC_LAST(&amendments).others, &ticket->taken_in);
    }
    drop_lock();
    clock_free(&ticket->clock);
    clock_free(&ticket->host);
    clock_free(&ticket->taken_in);
    free(ticket);
}

bool ticket_is_in(const Queue *ticket, const Clock *clock) {
    return clock_follows(clock, ticket->latest);
}

bool ticket_follows(const Queue *ticket, const Queue *other) {
    return ticket_is_in(other, &ticket->clock);
}

const Clock *ticket_clock(const Queue *ticket) { return &ticket->clock; }

void ticket_takes_in(Queue *ticket, const Clock *others) { clock_join(&ticket->taken_in, others); }

Moment order_latest(const Queue *queue) { return queue->latest; }

Moment order_latest_launch(const Queue *queue) { return queue->latest_launch; }

void order_set_latest_launch(Queue *queue, Moment moment) { queue->latest_launch = moment; }

bool order_has_company(const Queue *queue) {
    take_lock();
    bool company = has_company(queue);
    drop_lock();
    return company;
}

Footprint *order_begin(Queue *queue, OperationKind kind, Occasion occasion) {
    const Settings *chosen = settings();
    if (!(chosen->checks & (CHECK_RACE | CHECK_INIT)) && !chosen->perf) return NULL;
    Footprint *footprint = footprint_new();
    if (!queue->is_ticket || amendments.count) {
        take_lock();
        if (!queue->is_ticket) queue->has_company = tick(queue);
        clock_set(&footprint->host, queue->is_ticket ? &queue->host : &host);
        clock_set(&footprint->clock, &queue->clock);
        amend(&footprint->clock);
        drop_lock();
    } else {
        clock_set(&footprint->host, &queue->host);
        clock_set(&footprint->clock, &queue->clock);
    }
    footprint->ticket = queue->is_ticket ? queue : NULL;
    footprint->mark = queue->mark;
    footprint->exact = kind != OPERATION_LAUNCH || chosen->perf || chosen->plain_paths ||
                       (chosen->checks & CHECK_RACE && queue->has_company);
    footprint->operation = (Operation){.kind = kind,
                                       .moment = queue->latest,
                                       .occasion = occasion,
                                       .queue_kind = queue->kind,
                                       .queue_created = queue->created,
                                       .unrecorded_wait = queue->unrecorded_wait};
    return footprint;
}

Footprint *order_begin_launch(Queue *queue, const LaunchInfo *launch) {
    Footprint *footprint = order_begin(queue, OPERATION_LAUNCH, (Occasion){.stack = launch->stack});
    if (footprint) footprint->operation.launch = *launch;
    return footprint;
}

Footprint *order_begin_early(Queue *ticket, const LaunchInfo *launch, Moment primary) {
    if (!(settings()->checks & CHECK_RACE) || clock_follows(&ticket->host, primary)) return NULL;
    Footprint *footprint = order_begin_launch(ticket, launch);
    footprint->overlaps = primary;
    footprint->exact = true;
    return footprint;
}

Footprint *order_begin_call(Queue *queue, Occasion occasion) {
    return order_begin(queue, OPERATION_CALL, occasion);
}

static void note_use(const Operation *operation, const OperationSite *site) {
    if (operation->kind == OPERATION_ALLOCATE || operation->kind == OPERATION_FREE) return;
    if (site->place && touch_stores(site->touch) && site->allocation->kind != MEMORY_HEAP)
        history_store(site->allocation, &operation->launch, site->place, site->bytes.hull);
    if (site->place && site->allocation->name) namesake_check(&operation->launch, site);
    if (settings()->perf && site->touch != TOUCH_WRITE)
        traffic_read(site->allocation, &site->bytes);
}

void order_end(Footprint *footprint) {
    if (!footprint) return;
    footprint_finish(footprint);
    VEC_EACH (site, &footprint->sites) note_use(&footprint->operation, *site);
    if (footprint->mark.capture) escape_look_at(footprint);
    if (settings()->checks & CHECK_RACE && footprint->sites.count) {
        take_lock();
        watch_add(footprint, &host);
        pending_add(footprint, known_to_all());
        drop_lock();
    }
    if (footprint->ticket) ticket_takes_in(footprint->ticket, &footprint->handed);
    if (footprint->host_waits) order_host_waits_for_event(&footprint->clock);
    footprint_free(footprint);
}

void order_launch_waits(Footprint *footprint) {
    if (footprint && !footprint->parked_at) footprint->parked_at = pending_count();
}

Footprint *order_go_on(Footprint *footprint, Queue *queue) {
    if (!footprint) return NULL;
    Footprint *rest = order_begin_launch(queue, &footprint->operation.launch);
    rest->operation.fences = footprint->operation.fences;
    clock_join(&rest->handed, &footprint->handed);
    order_end(footprint);
    return rest;
}

void order_forget(Allocation *allocation) {
    take_lock();
    pending_forget(allocation);
    watch_forget(allocation);
    drop_lock();
}
