#include "check/streams/watch.h"

#include "check/streams/guard.h"
#include "check/streams/report.h"

typedef struct Use {
    Operation operation;
    const Place *place;
    Touch touch;
    Extents bytes;
    bool sampled; // nothing but the host can have changed the bytes since `sample` was taken
    u64 sample;
} Use;

typedef struct Watched {
    Allocation *allocation;
    u64 serial;
    VEC(Use) uses;
    Guards guards;
} Watched;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(Watched) all;

static Watched *find(const Allocation *allocation) {
    VEC_EACH (watched, &all)
        if (watched->serial == allocation->serial) return watched;
    return NULL;
}

static Party party_of(const Use *use) { return (Party){&use->operation, use->place, use->touch}; }

static void clear(Watched *watched) {
    VEC_EACH (use, &watched->uses) extents_free(&use->bytes);
    VEC_FREE(&watched->uses);
    guards_forget(&watched->guards);
}

static void keep(Watched *watched, const Operation *operation, const OperationSite *site) {
    Use use = {*operation, site->place, site->touch, {.limit = site->bytes.limit}, false, 0};
    extents_add_all(&use.bytes, &site->bytes);
    extents_settle(&use.bytes);
    use.sampled = memory_holds_bytes() && site->touch <= TOUCH_WRITE;
    if (use.sampled) use.sample = guards_sample(site->allocation, &use.bytes);
    VEC_PUSH(&watched->uses, use);
}

static void add_sites(const Footprint *footprint, OperationSite *const *sites, size_t count) {
    Allocation *allocation = sites[0]->allocation;
    if (!memory_host_visible(allocation)) return;
    if (!find(allocation))
        VEC_PUSH(&all, ((Watched){.allocation = allocation, .serial = allocation->serial}));
    Watched *watched = find(allocation);
    for (size_t i = 0; i < count; i++)
        VEC_EACH (use, &watched->uses)
            if (touch_stores(sites[i]->touch) &&
                !range_is_empty(range_common(use->bytes.hull, sites[i]->bytes.hull)))
                use->sampled = false;
    if (footprint->host_waits || footprint->beside_host) return;
    guards_add(&watched->guards, sites, count, footprint->operation.moment);
    for (size_t i = 0; i < count; i++) keep(watched, &footprint->operation, sites[i]);
}

void watch_add(const Footprint *footprint, const Clock *host) {
    if (clock_follows(host, footprint->operation.moment)) return;
    const Sites *sites = &footprint->sites;
    pthread_mutex_lock(&lock);
    for (size_t first = 0, end; first < sites->count; first = end) {
        for (end = first + 1; end < sites->count; end++)
            if (sites->items[end]->serial != sites->items[first]->serial) break;
        add_sites(footprint, sites->items + first, end - first);
    }
    pthread_mutex_unlock(&lock);
}

static void retire(Watched *watched, const Clock *host) {
    size_t kept = 0;
    VEC_EACH (use, &watched->uses) {
        if (!clock_follows(host, use->operation.moment)) {
            watched->uses.items[kept++] = *use;
            continue;
        }
        if (use->sampled && use->sample != guards_sample(watched->allocation, &use->bytes))
            stream_race_report_change(watched->allocation, party_of(use));
        extents_free(&use->bytes);
    }
    watched->uses.count = kept;
    guards_retire(&watched->guards, watched->allocation, host);
}

void watch_retire(const Clock *host) {
    pthread_mutex_lock(&lock);
    size_t kept = 0;
    VEC_EACH (watched, &all) {
        bool live = watched->allocation->live && watched->allocation->serial == watched->serial;
        if (live) retire(watched, host);
        if (live && watched->uses.count)
            all.items[kept++] = *watched;
        else
            clear(watched);
    }
    all.count = kept;
    pthread_mutex_unlock(&lock);
}

void watch_forget(Allocation *allocation) {
    pthread_mutex_lock(&lock);
    Watched *watched = find(allocation);
    if (watched) clear(watched);
    pthread_mutex_unlock(&lock);
}

void watch_host_faults(Allocation *allocation, u64 offset, Touch touch, StackId stack) {
    pthread_mutex_lock(&lock);
    Watched *watched = find(allocation);
    const Use *latest = NULL;
    for (size_t i = 0; watched && i < watched->uses.count; i++) {
        Use *use = &watched->uses.items[i];
        use->sampled = false;
        if (use->touch == TOUCH_POLL || (touch == TOUCH_READ && !touch_stores(use->touch)))
            continue;
        Range run = extents_next(&use->bytes, offset);
        if (run.begin == offset && !range_is_empty(run)) latest = use;
    }
    if (latest) stream_race_report_host(allocation, offset, party_of(latest), touch, stack);
    guards_lift(watched ? &watched->guards : &(Guards){0}, allocation);
    pthread_mutex_unlock(&lock);
}
