// An access is filed in a bin by how it touches memory, by the power of two that its span fits, and
// by where it starts in steps of that. So a new one looks only at those that it may conflict with,
// however many streams there are.
#include "check/streams/pending.h"

#include "check/streams/report.h"

#include <string.h>

enum {
    FOLD_FROM = 256, // accesses in a bin; one with a bitmap counts as several
    BITMAP_WEIGHT = 16,
    RECENT_ACCESSES = 8,
    SUMMED_FROM = 32,
    SWEEP_FROM = 64,
    MOST_RIVALS = 8, // that are reported for one site
    TOUCH_COUNT = TOUCH_POLL + 1,
};

typedef struct PendingAccess {
    Operation operation;
    const Place *place;
    Touch touch;
    Extents bytes;
    u64 number; // of its operation, in the order in which they ran
} PendingAccess;

typedef struct Bin {
    u64 key;
    VEC(PendingAccess) accesses; // oldest first
    u64 weight, fold_at;
    Clock all; // their moments, or empty if that has not been worked out
} Bin;

typedef struct Pending {
    u64 serial;
    Map by_key;
    VEC(Bin *) bins;
    u64 levels[TOUCH_COUNT]; // a bit for each power of two that is in use
    u64 additions, sweep_at;
} Pending;

static u64 operations = 1;

u64 pending_count(void) { return operations; }

static u64 weight_of(const PendingAccess *access) { return access->bytes.bits ? BITMAP_WEIGHT : 1; }

static Party party_of(const PendingAccess *access) {
    return (Party){&access->operation, access->place, access->touch};
}

static void bin_free(Bin *bin) {
    VEC_EACH (access, &bin->accesses) extents_free(&access->bytes);
    VEC_FREE(&bin->accesses);
    clock_free(&bin->all);
    free(bin);
}

static void clear(Pending *pending) {
    VEC_EACH (bin, &pending->bins) bin_free(*bin);
    VEC_FREE(&pending->bins);
    map_free(&pending->by_key);
    *pending = (Pending){0};
}

static Pending *pending_of(Allocation *allocation) {
    if (!allocation->pending) allocation->pending = xalloc(sizeof(Pending));
    Pending *pending = allocation->pending;
    if (pending->serial != allocation->serial) clear(pending);
    pending->serial = allocation->serial;
    return pending;
}

void pending_forget(Allocation *allocation) {
    if (allocation->pending) clear(allocation->pending);
}

static u32 level_of(Range span) { return 64 - __builtin_clzll((span.end - span.begin - 1) | 1); }

static u64 key_of(Touch touch, u32 level, u64 step) { return (step << 6 | level) * 4 + touch + 1; }

// An access is dropped by emptying it. This closes the gaps.
static void tidy(Bin *bin) {
    size_t kept = 0;
    bin->weight = 0;
    VEC_EACH (access, &bin->accesses) {
        if (range_is_empty(access->bytes.hull)) continue;
        bin->weight += weight_of(access);
        if (access != &bin->accesses.items[kept]) bin->accesses.items[kept] = *access;
        kept++;
    }
    bin->accesses.count = kept;
}

static void sweep(Pending *pending, const Clock *settled) {
    size_t kept = 0, left = 0;
    VEC_EACH (each, &pending->bins) {
        Bin *bin = *each;
        VEC_EACH (access, &bin->accesses)
            if (clock_follows(settled, access->operation.moment)) extents_free(&access->bytes);
        tidy(bin);
        left += bin->accesses.count;
        if (bin->accesses.count) {
            pending->bins.items[kept++] = bin;
        } else {
            map_remove(&pending->by_key, bin->key);
            bin_free(bin);
        }
    }
    pending->bins.count = kept;
    pending->sweep_at = pending->additions + MAX(left, SWEEP_FROM);
}

static bool is_atomic(Touch touch) { return touch == TOUCH_ATOMIC || touch == TOUCH_POLL; }

static bool is_lifetime(const Operation *operation) {
    return operation->kind == OPERATION_ALLOCATE || operation->kind == OPERATION_FREE;
}

static bool conflict(Party a, Party b) {
    // Memory that nothing has used may be freed at once.
    if (a.operation->kind == OPERATION_ALLOCATE && b.operation->queue_kind == QUEUE_HOST)
        return false;
    if (a.operation->is_guessed && b.operation->is_guessed) return false;
    if (is_lifetime(a.operation) || is_lifetime(b.operation)) return true;
    if (a.touch == TOUCH_POLL || b.touch == TOUCH_POLL) return false;
    return a.touch == TOUCH_WRITE || b.touch == TOUCH_WRITE || a.touch != b.touch;
}

// One site of a new operation, as it is held against the bins.
typedef struct Search {
    Footprint *footprint;
    const OperationSite *site;
    u32 rival_count;
    u64 rivals[MOST_RIVALS];
} Search;

static void search_bins(Pending *pending, Touch touch, Search *search,
                        void (*visit)(Bin *, Search *)) {
    Range span = search->site->bytes.hull;
    for (u64 rest = pending->levels[touch]; rest; rest &= rest - 1) {
        u32 level = (u32)__builtin_ctzll(rest);
        u64 first = span.begin >> level, last = (span.end - 1) >> level;
        if (last - first > pending->bins.count) {
            VEC_EACH (bin, &pending->bins)
                if ((u8)(*bin)->key == (u8)key_of(touch, level, 0)) visit(*bin, search);
            continue;
        }
        for (u64 step = first ? first - 1 : 0; step <= last; step++) {
            Bin *bin = map_get(&pending->by_key, key_of(touch, level, step));
            if (bin) visit(bin, search);
        }
    }
}

// Launches that fence and meet at an atomic word may be passing data through it.
static void follow_hand_offs(Bin *bin, Search *search) {
    VEC_EACH (access, &bin->accesses)
        if (access->operation.fences &&
            !footprint_follows(search->footprint, access->operation.moment) &&
            !range_is_empty(extents_first_common(&access->bytes, &search->site->bytes)))
            clock_add(&search->footprint->handed, access->operation.moment);
}

// Whoever polls a word that another stream's work has set follows what that stream did before it.
static void follow_signals(Bin *bin, Search *search) {
    VEC_EACH (access, &bin->accesses) {
        Moment before = {access->operation.moment.track, access->operation.moment.tick - 1};
        if (before.tick && !footprint_follows(search->footprint, before) &&
            extents_cover(&search->site->bytes, &access->bytes))
            clock_add(&search->footprint->handed, before);
    }
}

static bool follows_whole_bin(const Footprint *footprint, Bin *bin) {
    if (bin->accesses.count < SUMMED_FROM || footprint->overlaps.tick) return false;
    if (!bin->all.ticks)
        VEC_EACH (access, &bin->accesses) clock_add(&bin->all, access->operation.moment);
    return clock_covers(&footprint->clock, &bin->all) || clock_covers(&footprint->host, &bin->all);
}

// Waiting for a stream's last read and last write would settle all its earlier ones too.
static bool is_new_rival(Search *search, const PendingAccess *access) {
    u64 rival = (u64)access->operation.moment.track * 2 + touch_stores(access->touch);
    for (u32 i = 0; i < search->rival_count; i++)
        if (search->rivals[i] == rival) return false;
    search->rivals[search->rival_count++] = rival;
    return true;
}

static void find_races(Bin *bin, Search *search) {
    Footprint *footprint = search->footprint;
    const OperationSite *site = search->site;
    Party later = {&footprint->operation, site->place, site->touch};
    if (follows_whole_bin(footprint, bin)) return;
    for (size_t i = bin->accesses.count; i-- > 0 && search->rival_count < MOST_RIVALS;) {
        const PendingAccess *access = &bin->accesses.items[i];
        Moment moment = access->operation.moment;
        bool early = touch_stores(access->touch) && same_moment(moment, footprint->overlaps);
        if ((!early && footprint_follows(footprint, moment)) || !conflict(party_of(access), later))
            continue;
        Range common = extents_first_common(&access->bytes, &site->bytes);
        if (range_is_empty(common)) continue;
        if (footprint->parked_at && access->number >= footprint->parked_at) {
            clock_add(&footprint->handed, moment);
            continue;
        }
        if (!is_new_rival(search, access)) continue;
        (early ? stream_race_report_early : stream_race_report)(site->allocation, common,
                                                                party_of(access), later);
    }
}

static u64 hash_kind(const PendingAccess *access) {
    u64 hash = hash_mix(access->operation.occasion.stack, (uintptr_t)access->place);
    return hash_mix(hash, access->operation.moment.track);
}

// Merges the accesses of each place and track in the older half into the first of them. That makes
// the later ones look earlier than they were, which may hide a race but cannot invent one.
static void fold(Bin *bin) {
    Map firsts = {0};
    for (size_t i = 0; i < bin->accesses.count / 2; i++) {
        PendingAccess *access = &bin->accesses.items[i],
                      *first = map_get(&firsts, hash_kind(access));
        if (!first) {
            map_put(&firsts, hash_kind(access), access);
            continue;
        }
        extents_add_all(&first->bytes, &access->bytes);
        extents_free(&access->bytes);
    }
    map_free(&firsts);
    VEC_EACH (access, &bin->accesses) extents_settle(&access->bytes);
    tidy(bin);
    bin->fold_at = MAX(bin->weight * 2, FOLD_FROM);
}

// A loop that repeats its work leaves only the last round behind: whatever does not follow the old
// access does not follow the new one either.
static void drop_repeat(Bin *bin, const Footprint *footprint, const PendingAccess *access) {
    size_t count = bin->accesses.count;
    for (size_t i = count; i > 0 && i + RECENT_ACCESSES > count; i--) {
        PendingAccess *old = &bin->accesses.items[i - 1];
        if (old->place != access->place ||
            old->operation.occasion.stack != access->operation.occasion.stack ||
            same_moment(old->operation.moment, footprint->overlaps) ||
            !footprint_follows(footprint, old->operation.moment) ||
            !extents_cover(&access->bytes, &old->bytes))
            continue;
        bin->weight -= weight_of(old);
        extents_free(&old->bytes);
        memmove(old, old + 1, (--bin->accesses.count - (i - 1)) * sizeof *old);
        return;
    }
}

static void keep(Pending *pending, const Footprint *footprint, OperationSite *site) {
    PendingAccess access = {footprint->operation, site->place, site->touch, site->bytes,
                            operations};
    site->bytes = (Extents){0};
    u32 level = level_of(access.bytes.hull);
    u64 key = key_of(access.touch, level, access.bytes.hull.begin >> level);
    Bin *bin = map_get(&pending->by_key, key);
    if (!bin) {
        bin = xalloc(sizeof *bin);
        *bin = (Bin){.key = key, .fold_at = FOLD_FROM};
        map_put(&pending->by_key, key, bin);
        VEC_PUSH(&pending->bins, bin);
        pending->levels[access.touch] |= UINT64_C(1) << level;
    }
    drop_repeat(bin, footprint, &access);
    VEC_PUSH(&bin->accesses, access);
    if (bin->all.ticks) clock_add(&bin->all, access.operation.moment);
    if ((bin->weight += weight_of(&access)) >= bin->fold_at) fold(bin);
    pending->additions++;
}

static void check(Footprint *footprint, const OperationSite *site) {
    Pending *pending = pending_of(site->allocation);
    Search search = {.footprint = footprint, .site = site};
    for (Touch touch = 0; touch <= TOUCH_POLL; touch++) {
        // An allocation and a free are filed as writes.
        bool may_conflict =
            touch == TOUCH_WRITE || is_lifetime(&footprint->operation) ||
            (touch != site->touch && touch != TOUCH_POLL && site->touch != TOUCH_POLL);
        if (may_conflict) search_bins(pending, touch, &search, find_races);
    }
}

void pending_add(Footprint *footprint, const Clock *settled) {
    VEC_EACH (site, &footprint->sites) {
        Search search = {.footprint = footprint, .site = *site};
        Range span = (*site)->bytes.hull;
        if ((*site)->touch == TOUCH_POLL && span.end - span.begin <= sizeof(u64)) {
            search_bins(pending_of((*site)->allocation), TOUCH_ATOMIC, &search, follow_signals);
            search_bins(pending_of((*site)->allocation), TOUCH_WRITE, &search, follow_signals);
        }
        if (!footprint->operation.fences || !is_atomic((*site)->touch)) continue;
        search_bins(pending_of((*site)->allocation), TOUCH_ATOMIC, &search, follow_hand_offs);
        search_bins(pending_of((*site)->allocation), TOUCH_POLL, &search, follow_hand_offs);
    }
    VEC_EACH (site, &footprint->sites) check(footprint, *site);
    VEC_EACH (site, &footprint->sites) {
        Pending *pending = pending_of((*site)->allocation);
        if (pending->additions >= pending->sweep_at) sweep(pending, settled);
        keep(pending, footprint, *site);
    }
    operations++;
}
