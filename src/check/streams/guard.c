#include "check/streams/guard.h"

#include <string.h>
#include <sys/mman.h>

// Each guard may cost two of the 65,530 mappings that Linux allows a process by default.
enum { MOST_GUARDS = 8192, MOST_RUNS = 64, RECENT_GUARDS = 16, SAMPLE_BYTES = 1024 };

static size_t guard_count;

static u64 page_count(const Allocation *allocation) {
    return align_up(MAX(allocation->size, 1), PAGE_BYTES) / PAGE_BYTES;
}

static void protect(const Allocation *allocation, Range pages, Shield shield) {
    static const int rights[] = {PROT_READ | PROT_WRITE, PROT_READ, PROT_NONE};
    mprotect(memory_pointer(allocation->base + pages.begin * PAGE_BYTES),
             (pages.end - pages.begin) * PAGE_BYTES, rights[shield]);
}

// `wanted` has a Shield for each of the pages.
static void apply(Guards *guards, const Allocation *allocation, Range pages, const u8 *wanted) {
    for (u64 page = pages.begin, end; page < pages.end; page = end) {
        u8 shield = wanted[page - pages.begin];
        end = page + 1;
        if (guards->shields[page] == shield) continue;
        while (end < pages.end && wanted[end - pages.begin] == shield) end++;
        protect(allocation, (Range){page, end}, shield);
        memset(guards->shields + page, shield, end - page);
    }
}

static void strengthen(u8 *shields, Range pages, const Guard *guard) {
    Range common = range_common(pages, guard->pages);
    for (u64 page = common.begin; page < common.end; page++)
        shields[page - pages.begin] = MAX(shields[page - pages.begin], (u8)guard->shield);
}

static void add(Guards *guards, const Allocation *allocation, Guard guard) {
    for (size_t i = guards->list.count; i > 0 && i + RECENT_GUARDS > guards->list.count; i--) {
        Guard *old = &guards->list.items[i - 1];
        if (old->until.track == guard.until.track && old->shield == guard.shield &&
            old->pages.begin == guard.pages.begin && old->pages.end == guard.pages.end) {
            old->until.tick = MAX(old->until.tick, guard.until.tick);
            return;
        }
    }
    if (guard_count == MOST_GUARDS) return;
    guard_count++;
    VEC_PUSH(&guards->list, guard);
    if (!guards->shields) guards->shields = xalloc(page_count(allocation));
    u64 count = guard.pages.end - guard.pages.begin;
    u8 *wanted = memcpy(xalloc(count), guards->shields + guard.pages.begin, count);
    strengthen(wanted, guard.pages, &guard);
    apply(guards, allocation, guard.pages, wanted);
    free(wanted);
}

static void add_covered_pages(Guards *guards, const Allocation *allocation, Extents *bytes,
                              Guard guard) {
    extents_settle(bytes);
    u32 runs = 0;
    EXTENTS_EACH (run, bytes) {
        guard.pages.begin = align_up(run.begin, PAGE_BYTES) / PAGE_BYTES;
        guard.pages.end =
            run.end == allocation->size ? page_count(allocation) : run.end / PAGE_BYTES;
        if (range_is_empty(guard.pages)) continue;
        add(guards, allocation, guard);
        if (++runs == MOST_RUNS) break;
    }
}

void guards_add(Guards *guards, OperationSite *const *sites, size_t count, Moment until) {
    const Allocation *allocation = sites[0]->allocation;
    if (!allocation->guardable) return;
    Extents bytes = {.limit = allocation->size};
    bool reads = false;
    for (size_t i = 0; i < count; i++)
        if (touch_stores(sites[i]->touch)) extents_add_all(&bytes, &sites[i]->bytes);
    add_covered_pages(guards, allocation, &bytes, (Guard){.until = until, .shield = SHIELD_ALL});
    for (size_t i = 0; i < count; i++) {
        if (sites[i]->touch != TOUCH_READ || extents_cover(&bytes, &sites[i]->bytes)) continue;
        extents_add_all(&bytes, &sites[i]->bytes);
        extents_settle(&bytes);
        reads = true;
    }
    if (reads)
        add_covered_pages(guards, allocation, &bytes,
                          (Guard){.until = until, .shield = SHIELD_WRITES});
    extents_free(&bytes);
}

void guards_retire(Guards *guards, const Allocation *allocation, const Clock *host) {
    Range pages = {0, 0};
    size_t kept = 0;
    VEC_EACH (guard, &guards->list) {
        if (clock_follows(host, guard->until))
            pages = range_hull(pages, guard->pages);
        else
            guards->list.items[kept++] = *guard;
    }
    guard_count -= guards->list.count - kept;
    guards->list.count = kept;
    if (range_is_empty(pages)) return;
    u8 *wanted = xalloc(pages.end - pages.begin);
    VEC_EACH (guard, &guards->list) strengthen(wanted, pages, guard);
    apply(guards, allocation, pages, wanted);
    free(wanted);
}

void guards_lift(Guards *guards, const Allocation *allocation) {
    protect(allocation, (Range){0, page_count(allocation)}, SHIELD_NONE);
    guards_forget(guards);
}

void guards_forget(Guards *guards) {
    guard_count -= guards->list.count;
    VEC_FREE(&guards->list);
    free(guards->shields);
    guards->shields = NULL;
}

static u64 hash_range(u64 hash, const Allocation *allocation, u64 begin, u64 end) {
    return hash_mix(hash, hash_bytes(allocation->data + begin, end - begin));
}

// The two ends of each run are what lies in pages that it shares.
u64 guards_sample(const Allocation *allocation, const Extents *bytes) {
    u64 hash = 0;
    u32 runs = 0;
    EXTENTS_EACH (run, bytes) {
        u64 size = MIN(run.end - run.begin, (u64)SAMPLE_BYTES);
        hash = hash_range(hash, allocation, run.begin, run.begin + size);
        hash = hash_range(hash, allocation, MAX(run.end - size, run.begin + size), run.end);
        if (++runs == MOST_RUNS) break;
    }
    return hash;
}
