// Accesses are kept by track, oldest first, so an operation looks only at the ones that it does not
// follow: with one stream, at none.
#include "check/streams/pending.h"

#include "check/streams/report.h"

#include <string.h>

// A track is folded when it holds this many accesses; one with a bitmap counts as several.
enum { FOLD_FROM = 1024, BITMAP_WEIGHT = 64, RECENT_ACCESSES = 16 };

typedef struct PendingAccess {
    Operation operation;
    const Place *place;
    Touch touch;
    Extents bytes;
} PendingAccess;

typedef struct Backlog {
    u32 track;
    VEC(PendingAccess) accesses;
    u64 weight, fold_at;
} Backlog;

typedef struct Pending {
    Allocation *allocation;
    u64 serial;
    VEC(Backlog) backlogs;
} Pending;

static void clear(Pending *pending) {
    VEC_EACH (backlog, &pending->backlogs) {
        VEC_EACH (access, &backlog->accesses) extents_free(&access->bytes);
        VEC_FREE(&backlog->accesses);
    }
    VEC_FREE(&pending->backlogs);
}

static Pending *pending_of(Allocation *allocation) {
    if (!allocation->pending) allocation->pending = xalloc(sizeof(Pending));
    Pending *pending = allocation->pending;
    if (pending->serial != allocation->serial) clear(pending);
    pending->allocation = allocation;
    pending->serial = allocation->serial;
    return pending;
}

void pending_forget(Allocation *allocation) {
    if (allocation->pending) clear(allocation->pending);
}

static u64 weight_of(const PendingAccess *access) { return access->bytes.bits ? BITMAP_WEIGHT : 1; }

static Party party_of(const PendingAccess *access) {
    return (Party){&access->operation, access->place, access->touch};
}

static void remove_accesses(Backlog *backlog, size_t first, size_t count) {
    if (!count) return;
    PendingAccess *accesses = backlog->accesses.items;
    for (size_t i = first; i < first + count; i++) {
        backlog->weight -= weight_of(&accesses[i]);
        extents_free(&accesses[i].bytes);
    }
    backlog->accesses.count -= count;
    memmove(accesses + first, accesses + first + count,
            (backlog->accesses.count - first) * sizeof(PendingAccess));
}

// How many of a backlog's accesses the clock follows.
static size_t count_followed(const Backlog *backlog, const Clock *clock) {
    size_t low = 0, high = backlog->accesses.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (clock_follows(clock, backlog->accesses.items[middle].operation.moment))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#define UNORDERED_EACH(access, pending, clock)                                                     \
    VEC_EACH (backlog, &(pending)->backlogs)                                                       \
        for (PendingAccess *access = backlog->accesses.items + count_followed(backlog, clock);     \
             (access) < backlog->accesses.items + backlog->accesses.count; (access)++)

static void retire(Pending *pending, const Clock *host) {
    size_t kept = 0;
    VEC_EACH (backlog, &pending->backlogs) {
        remove_accesses(backlog, 0, count_followed(backlog, host));
        if (backlog->accesses.count)
            pending->backlogs.items[kept++] = *backlog;
        else
            VEC_FREE(&backlog->accesses);
    }
    pending->backlogs.count = kept;
}

static bool is_atomic(Touch touch) { return touch == TOUCH_ATOMIC || touch == TOUCH_POLL; }

static bool is_lifetime(const Operation *operation) {
    return operation->kind == OPERATION_ALLOCATE || operation->kind == OPERATION_FREE;
}

static bool conflict(Party a, Party b) {
    if (is_lifetime(a.operation) || is_lifetime(b.operation)) return true;
    if (a.touch == TOUCH_POLL || b.touch == TOUCH_POLL) return false;
    return a.touch == TOUCH_WRITE || b.touch == TOUCH_WRITE || a.touch != b.touch;
}

// An inexact site may span bytes that it never touched: only its two ends are evidence.
static void keep_what_is_certain(const Operation *operation, OperationSite *site) {
    if (operation->exact || memory_host_visible(site->allocation)) return;
    Range hull = site->bytes.hull;
    extents_free(&site->bytes);
    extents_add(&site->bytes, (Range){hull.begin, hull.begin + 1});
    extents_add(&site->bytes, (Range){hull.end - 1, hull.end});
    extents_settle(&site->bytes);
}

// Launches that fence and meet at an atomic word may be passing data through it.
static void follow_hand_offs(Footprint *footprint, const OperationSite *site) {
    if (!is_atomic(site->touch)) return;
    Pending *pending = pending_of(site->allocation);
    UNORDERED_EACH (access, pending, &footprint->clock) {
        if (access->operation.fences && is_atomic(access->touch) &&
            !range_is_empty(extents_first_common(&access->bytes, &site->bytes)))
            clock_add(&footprint->clock, access->operation.moment);
    }
}

static void find_races(Pending *pending, const Footprint *footprint, const OperationSite *site) {
    Party later = {&footprint->operation, site->place, site->touch};
    // Waiting for a stream's last read and last write would settle all its earlier ones too.
    VEC_EACH (backlog, &pending->backlogs) {
        bool reported[2] = {false, false};
        size_t followed = count_followed(backlog, &footprint->clock);
        for (size_t i = backlog->accesses.count; i-- > followed && !(reported[0] && reported[1]);) {
            const PendingAccess *access = &backlog->accesses.items[i];
            bool *done = &reported[touch_stores(access->touch)];
            if (*done || !conflict(party_of(access), later)) continue;
            Range common = extents_first_common(&access->bytes, &site->bytes);
            if ((*done = !range_is_empty(common)))
                stream_race_report(site->allocation, common, party_of(access), later);
        }
    }
}

static u64 hash_kind(const PendingAccess *access) {
    u64 hash = hash_mix(access->operation.occasion.stack, (uintptr_t)access->place);
    return hash_mix(hash, access->touch);
}

// Merges the accesses of each place in the older half into the first of them. That makes the later
// ones look earlier than they were, which may hide a race but cannot invent one.
static void fold(Backlog *backlog) {
    PendingAccess *accesses = backlog->accesses.items;
    Map firsts = {0};
    size_t kept = 0;
    for (size_t i = 0; i < backlog->accesses.count; i++) {
        u64 key = hash_kind(&accesses[i]);
        PendingAccess *first = i < backlog->accesses.count / 2 ? map_get(&firsts, key) : NULL;
        if (first) {
            extents_add_all(&first->bytes, &accesses[i].bytes);
            extents_free(&accesses[i].bytes);
        } else {
            accesses[kept] = accesses[i];
            map_put(&firsts, key, &accesses[kept++]);
        }
    }
    map_free(&firsts);
    backlog->accesses.count = kept;
    backlog->weight = 0;
    VEC_EACH (access, &backlog->accesses) {
        extents_settle(&access->bytes);
        backlog->weight += weight_of(access);
    }
    backlog->fold_at = MAX(backlog->weight * 3 / 2, FOLD_FROM);
}

static Backlog *backlog_of(Pending *pending, u32 track) {
    VEC_EACH (backlog, &pending->backlogs)
        if (backlog->track == track) return backlog;
    VEC_PUSH(&pending->backlogs, (Backlog){.track = track, .fold_at = FOLD_FROM});
    return &VEC_LAST(&pending->backlogs);
}

// A loop that repeats its work leaves only the last round behind.
static void drop_repeat(Backlog *backlog, const PendingAccess *access) {
    size_t count = backlog->accesses.count;
    for (size_t i = count; i > 0 && i + RECENT_ACCESSES > count; i--) {
        PendingAccess *old = &backlog->accesses.items[i - 1];
        if (old->place != access->place || old->touch != access->touch ||
            old->operation.occasion.stack != access->operation.occasion.stack ||
            !extents_cover(&access->bytes, &old->bytes))
            continue;
        remove_accesses(backlog, i - 1, 1);
        return;
    }
}

static void keep(Pending *pending, const Operation *operation, OperationSite *site) {
    PendingAccess access = {*operation, site->place, site->touch, site->bytes};
    site->bytes = (Extents){0};
    Backlog *backlog = backlog_of(pending, operation->moment.track);
    drop_repeat(backlog, &access);
    // Two host threads may end their operations on one stream in either order.
    if (backlog->accesses.count)
        access.operation.moment.tick =
            MAX(operation->moment.tick, VEC_LAST(&backlog->accesses).operation.moment.tick);
    VEC_PUSH(&backlog->accesses, access);
    backlog->weight += weight_of(&access);
    if (backlog->weight >= backlog->fold_at) fold(backlog);
}

// `sites` are all of one allocation.
static void add_sites(Footprint *footprint, OperationSite **sites, size_t count,
                      const Clock *host) {
    Pending *pending = pending_of(sites[0]->allocation);
    retire(pending, host);
    for (size_t i = 0; i < count; i++) find_races(pending, footprint, sites[i]);
    for (size_t i = 0; i < count; i++) keep(pending, &footprint->operation, sites[i]);
}

void pending_add(Footprint *footprint, const Clock *host) {
    Sites *sites = &footprint->sites;
    VEC_EACH (site, sites) {
        keep_what_is_certain(&footprint->operation, *site);
        if (footprint->operation.fences) follow_hand_offs(footprint, *site);
    }
    for (size_t first = 0, end; first < sites->count; first = end) {
        for (end = first + 1; end < sites->count; end++)
            if (sites->items[end]->serial != sites->items[first]->serial) break;
        add_sites(footprint, sites->items + first, end - first, host);
    }
}
