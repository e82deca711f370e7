#include "check/streams/uses.h"

#include <string.h>

enum { RECENT_USES = 16, MOST_USES = 512 };

// Too many runs of pages become one, as each would cost a system call.
static void find_pages(PendingUse *use, u64 base) {
    u32 count = 0;
    memset(use->pages, 0, sizeof use->pages);
    for (Range run = extents_next(&use->bytes, 0); !range_is_empty(run);) {
        Range pages = pages_of(base + run.begin, run.end - run.begin);
        if (count && use->pages[count - 1].end >= pages.begin) {
            use->pages[count - 1].end = pages.end;
        } else if (count < USE_PAGE_RUNS) {
            use->pages[count++] = pages;
        } else {
            Range hull = use->bytes.hull;
            memset(use->pages, 0, sizeof use->pages);
            use->pages[0] = pages_of(base + hull.begin, hull.end - hull.begin);
            return;
        }
        run = extents_next(&use->bytes, pages.end * PAGE_BYTES - base);
    }
}

#define PAGE_RUNS_EACH(run, use)                                                                   \
    for (const Range *run = (use)->pages;                                                          \
         (run) < (use)->pages + USE_PAGE_RUNS && !range_is_empty(*(run)); (run)++)

static Range hull_of_pages(Range hull, const PendingUse *use) {
    PAGE_RUNS_EACH (run, use) hull = range_hull(hull, *run);
    return hull;
}

static void release(Uses *uses, PendingUse *use) {
    uses->flags -= use->is_flag;
    extents_free(&use->bytes);
    clock_free(&use->clock);
}

static Range remove_if(Uses *uses, bool (*unwanted)(const PendingUse *, const void *),
                       const void *context) {
    Range pages = {0, 0};
    size_t kept = 0;
    VEC_EACH (use, &uses->list) {
        if (unwanted(use, context)) {
            pages = hull_of_pages(pages, use);
            release(uses, use);
        } else if (use != &uses->list.items[kept++]) {
            uses->list.items[kept - 1] = *use;
        }
    }
    uses->list.count = kept;
    return pages;
}

static bool is_finished(const PendingUse *use, const void *host) {
    return clock_follows(host, use->operation.moment);
}

static bool is_data_before(const PendingUse *use, const void *end) {
    return !use->is_flag && use < (const PendingUse *)end;
}

Range uses_retire(Uses *uses, const Clock *host) { return remove_if(uses, is_finished, host); }

Range uses_drop_all_but_flags(Uses *uses) {
    return remove_if(uses, is_data_before, uses->list.items + uses->list.count);
}

void uses_release(Uses *uses) {
    VEC_EACH (use, &uses->list) release(uses, use);
    VEC_FREE(&uses->list);
}

// A loop that repeats its work leaves only the last round behind.
static void drop_repeat(Uses *uses, const PendingUse *fresh, const Clock *follows) {
    size_t count = uses->list.count;
    for (size_t i = count; i > 0 && i + RECENT_USES > count; i--) {
        PendingUse *old = &uses->list.items[i - 1];
        if (old->place != fresh->place || old->touch != fresh->touch ||
            old->is_flag != fresh->is_flag || !clock_follows(follows, old->operation.moment) ||
            !extents_cover(&fresh->bytes, &old->bytes))
            continue;
        release(uses, old);
        memmove(old, old + 1, (--uses->list.count - (i - 1)) * sizeof *old);
        return;
    }
}

// Merges the uses of each place and track in the older half into the first of them. That makes the
// later ones end earlier than they do, which may hide a race but cannot invent one.
static void fold(Uses *uses, u64 base) {
    PendingUse *list = uses->list.items;
    Map firsts = {0};
    size_t kept = 0;
    for (size_t i = 0; i < uses->list.count; i++) {
        const Operation *operation = &list[i].operation;
        u64 key = hash_mix(operation->occasion.stack, (uintptr_t)list[i].place);
        key = hash_mix(key, (u64)operation->moment.track << 8 | list[i].touch);
        PendingUse *first =
            i < uses->list.count / 2 && !list[i].is_flag ? map_get(&firsts, key) : NULL;
        if (first) {
            extents_add_all(&first->bytes, &list[i].bytes);
            release(uses, &list[i]);
        } else {
            list[kept++] = list[i];
            if (!list[i].is_flag) map_put(&firsts, key, &list[kept - 1]);
        }
    }
    map_free(&firsts);
    uses->list.count = kept;
    VEC_EACH (use, &uses->list) {
        extents_settle(&use->bytes);
        find_pages(use, base);
    }
}

Range uses_add(Uses *uses, const Footprint *footprint, const OperationSite *site, bool is_flag) {
    PendingUse use = {.operation = footprint->operation,
                      .place = site->place,
                      .touch = site->touch,
                      .bytes = {.limit = site->bytes.limit},
                      .is_flag = is_flag};
    extents_add_all(&use.bytes, &site->bytes);
    extents_settle(&use.bytes);
    find_pages(&use, site->allocation->base);
    if (is_flag) clock_join(&use.clock, &footprint->clock);
    drop_repeat(uses, &use, &footprint->clock);
    VEC_PUSH(&uses->list, use);
    uses->flags += is_flag;
    Range pages = hull_of_pages((Range){0, 0}, &use);
    if (uses->list.count < MOST_USES) return pages;
    fold(uses, site->allocation->base);
    if (uses->list.count < MOST_USES * 3 / 4) return pages;
    Range dropped = remove_if(uses, is_data_before, uses->list.items + MOST_USES / 4);
    return range_hull(dropped, pages);
}

static Shield shield_for(const PendingUse *use) {
    return touch_stores(use->touch) ? SHIELD_ALL : SHIELD_WRITES;
}

void uses_estimate_shields(const Uses *uses, Range pages, u8 *shields) {
    VEC_EACH (use, &uses->list) {
        u8 shield = shield_for(use);
        PAGE_RUNS_EACH (run, use) {
            Range common = range_common(pages, *run);
            for (u64 page = common.begin; page < common.end; page++)
                shields[page - pages.begin] = MAX(shields[page - pages.begin], shield);
        }
    }
}

static Range first_common(const PendingUse *use, Range bytes) {
    if (range_is_empty(range_common(use->bytes.hull, bytes))) return (Range){0, 0};
    return range_common(extents_next(&use->bytes, bytes.begin), bytes);
}

Shield uses_shield(const Uses *uses, Range bytes) {
    Shield shield = SHIELD_NONE;
    VEC_EACH (use, &uses->list)
        if (shield < shield_for(use) && !range_is_empty(first_common(use, bytes)))
            shield = shield_for(use);
    return shield;
}

const PendingUse *uses_conflict(const Uses *uses, Range bytes, Touch touch, u64 *offset) {
    for (size_t i = uses->list.count; i--;) {
        const PendingUse *use = &uses->list.items[i];
        if (use->is_flag || (touch == TOUCH_READ && !touch_stores(use->touch))) continue;
        Range common = first_common(use, bytes);
        if (range_is_empty(common)) continue;
        *offset = common.begin;
        return use;
    }
    return NULL;
}

bool uses_read_flags(const Uses *uses, Range bytes, Clock *told) {
    bool any = false;
    for (size_t i = 0; uses->flags && i < uses->list.count; i++) {
        const PendingUse *use = &uses->list.items[i];
        if (!use->is_flag || range_is_empty(first_common(use, bytes))) continue;
        clock_join(told, &use->clock);
        any = true;
    }
    return any;
}

static bool is_exposed(const PendingUse *use, const Guards *guards) {
    PAGE_RUNS_EACH (run, use)
        for (u64 page = run->begin; page < run->end; page++)
            if (guards_at(guards, page) != SHIELD_ALL) return true;
    return false;
}

bool uses_exposed_flags(const Uses *uses, const Guards *guards, Clock *told) {
    bool any = false;
    for (size_t i = 0; uses->flags && i < uses->list.count; i++) {
        const PendingUse *use = &uses->list.items[i];
        if (!use->is_flag || !is_exposed(use, guards)) continue;
        clock_join(told, &use->clock);
        any = true;
    }
    return any;
}
