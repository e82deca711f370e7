// Each worker gathers ranges in buffers of its own, and hands a full one to the site that all
// share.
#include "base/settings.h"
#include "check/streams/watch.h"
#include <string.h>

enum { BUFFERED_RANGES = 62 };

typedef struct Buffer {
    OperationSite *site;
    u32 count;
    Range loose; // only its two ends are certain
    Range ranges[BUFFERED_RANGES];
} Buffer;

// The last one that was freed, with its tables, which saves a small launch a tenth of its time.
static Footprint *spare;

Footprint *footprint_new(void) {
    Footprint *footprint = __atomic_exchange_n(&spare, NULL, __ATOMIC_ACQUIRE);
    if (footprint) {
        memset(footprint, 0, offsetof(Footprint, sites));
    } else {
        footprint = xalloc(sizeof *footprint);
        pthread_mutex_init(&footprint->lock, NULL);
        footprint->buffers = xalloc(settings()->threads * sizeof(Map));
    }
    watch_operation_begins();
    return footprint;
}

static Buffer *buffer_new(Footprint *footprint, u64 key, OperationSite wanted) {
    Buffer *buffer = xrealloc(NULL, sizeof *buffer);
    buffer->count = 0;
    buffer->loose = (Range){0, 0};
    pthread_mutex_lock(&footprint->lock);
    buffer->site = map_get(&footprint->site_by_key, key);
    if (!buffer->site) {
        buffer->site = xrealloc(NULL, sizeof wanted);
        *buffer->site = wanted;
        map_put(&footprint->site_by_key, key, buffer->site);
        VEC_PUSH(&footprint->sites, buffer->site);
    }
    pthread_mutex_unlock(&footprint->lock);
    return buffer;
}

static void flush(Footprint *footprint, Buffer *buffer) {
    pthread_mutex_lock(&footprint->lock);
    extents_add_many(&buffer->site->bytes, buffer->ranges, buffer->count);
    pthread_mutex_unlock(&footprint->lock);
    buffer->count = 0;
}

static Buffer *buffer_of(Footprint *footprint, u32 worker, Allocation *allocation, Touch touch,
                         const Place *place) {
    u64 key = hash_mix(allocation->serial * 4 + touch, (uintptr_t)place);
    Buffer *buffer = map_get(&footprint->buffers[worker], key);
    if (buffer) return buffer;
    OperationSite site = {
        allocation, allocation->serial, place, touch, {.limit = allocation->size}};
    map_put(&footprint->buffers[worker], key, buffer = buffer_new(footprint, key, site));
    return buffer;
}

void footprint_add_ends(Footprint *footprint, u32 worker, Allocation *allocation, u64 begin,
                        u64 end, Touch touch, const Place *place) {
    end = MIN(end, allocation->size);
    if (!footprint || begin >= end) return;
    Buffer *buffer = buffer_of(footprint, worker, allocation, touch, place);
    buffer->loose = range_hull(buffer->loose, (Range){begin, end});
}

// Returns whether it took a new range.
static inline bool buffer_add(Footprint *footprint, Buffer *buffer, Range range) {
    Range *last = buffer->count ? &buffer->ranges[buffer->count - 1] : NULL;
    if (last && range.begin <= last->end && range.end >= last->begin) {
        *last = range_hull(*last, range);
        return false;
    }
    if (buffer->count == BUFFERED_RANGES) flush(footprint, buffer);
    buffer->ranges[buffer->count++] = range;
    return true;
}

void footprint_add(Footprint *footprint, u32 worker, Allocation *allocation, u64 begin, u64 end,
                   Touch touch, const Place *place) {
    end = MIN(end, allocation->size);
    if (!footprint || begin >= end) return;
    Buffer *buffer = buffer_of(footprint, worker, allocation, touch, place);
    buffer_add(footprint, buffer, (Range){begin, end});
}

u32 footprint_add_lanes(Footprint *footprint, u32 worker, Allocation *allocation,
                        const LaneBytes *bytes, Touch touch, const Place *place) {
    Buffer *buffer = buffer_of(footprint, worker, allocation, touch, place);
    u32 ranges = 0;
    FOR_EACH_BIT (lane, bytes->lanes) {
        u64 begin = bytes->base + (u32)(bytes->offsets[lane] - bytes->bias);
        ranges += buffer_add(footprint, buffer, (Range){begin, begin + bytes->size});
    }
    return ranges;
}

bool footprint_wants_exact(const Footprint *footprint) { return footprint && footprint->exact; }

void footprint_ran_beside_host(Footprint *footprint) {
    if (footprint) footprint->beside_host = true;
}

void footprint_triggers(Footprint *footprint) {
    if (footprint) footprint->operation.triggers = true;
}

Moment footprint_moment(const Footprint *footprint) { return footprint->operation.moment; }

void footprint_signals_host(Footprint *footprint) {
    if (footprint && !__atomic_load_n(&footprint->signals_host, __ATOMIC_RELAXED) &&
        !__atomic_exchange_n(&footprint->signals_host, true, __ATOMIC_RELAXED))
        watch_operation_signals();
}

void footprint_fences(Footprint *footprint) {
    if (footprint) __atomic_store_n(&footprint->operation.fences, true, __ATOMIC_RELAXED);
}

static int compare(u64 a, u64 b) { return (a > b) - (a < b); }

static int by_allocation_and_line(const void *left, const void *right) {
    const OperationSite *a = *(OperationSite *const *)left, *b = *(OperationSite *const *)right;
    if (a->serial != b->serial) return compare(a->serial, b->serial);
    if (touch_stores(a->touch) != touch_stores(b->touch)) return touch_stores(a->touch) ? -1 : 1;
    return compare(a->place ? a->place->line : 0, b->place ? b->place->line : 0);
}

static void site_free(OperationSite *site) {
    extents_free(&site->bytes);
    free(site);
}

// The workers have stopped, so it needs no lock.
static void drain(const Buffer *buffer) {
    Extents *bytes = &buffer->site->bytes;
    Range loose = buffer->loose;
    for (u32 i = 0; i < buffer->count; i++) extents_add(bytes, buffer->ranges[i]);
    if (range_is_empty(loose)) return;
    extents_add(bytes, (Range){loose.begin, loose.begin + 1});
    extents_add(bytes, (Range){loose.end - 1, loose.end});
}

void footprint_finish(Footprint *footprint) {
    for (Map *map = footprint->buffers; map < footprint->buffers + settings()->threads; map++) {
        for (size_t i = 0, left = map->count; left; i++) {
            if (!map->entries[i].value) continue;
            drain(map->entries[i].value);
            free(map->entries[i].value);
            left--;
        }
        map_clear(map);
    }
    Sites *sites = &footprint->sites;
    size_t kept = 0;
    VEC_EACH (site, sites) {
        if ((*site)->allocation->live && (*site)->allocation->serial == (*site)->serial) {
            extents_settle(&(*site)->bytes);
            sites->items[kept++] = *site;
        } else {
            site_free(*site);
        }
    }
    sites->count = kept;
    if (kept > 1) qsort(sites->items, kept, sizeof(OperationSite *), by_allocation_and_line);
}

void footprint_free(Footprint *footprint) {
    VEC_EACH (site, &footprint->sites) site_free(*site);
    footprint->sites.count = 0;
    clock_free(&footprint->clock);
    clock_free(&footprint->host);
    clock_free(&footprint->handed);
    map_clear(&footprint->site_by_key);
    watch_operation_ends(footprint->signals_host);
    if (!(footprint = __atomic_exchange_n(&spare, footprint, __ATOMIC_ACQ_REL))) return;
    VEC_FREE(&footprint->sites);
    map_free(&footprint->site_by_key);
    for (u32 i = 0; i < settings()->threads; i++) map_free(&footprint->buffers[i]);
    pthread_mutex_destroy(&footprint->lock);
    free(footprint->buffers);
    free(footprint);
}
