#include "check/access/touched.h"

#include "check/observer.h"

static bool watching;
static Ranges touched;
static size_t settled; // how many there were when they were last joined

void touched_watch(void) { watching = true; }

const Ranges *touched_ranges(void) {
    if (touched.count) qsort(touched.items, touched.count, sizeof(Range), range_order);
    settled = 0;
    VEC_EACH (range, &touched) {
        if (settled && range->begin <= touched.items[settled - 1].end)
            touched.items[settled - 1] = range_hull(touched.items[settled - 1], *range);
        else
            touched.items[settled++] = *range;
    }
    touched.count = settled;
    return &touched;
}

static bool wants(const Site *site, Touch touch) {
    return (void)touch, site->space != PTX_SHARED && site->space != PTX_LOCAL;
}

static void observe(void **state, const WarpAccess *access) {
    enum { FEWEST_TO_JOIN = 1 << 16 };
    (void)state;
    FOR_EACH_BIT (lane, access->storage == STORAGE_GLOBAL ? access->lanes : 0) {
        u64 address = access->allocation->base + access->base + access->offsets[lane];
        if (!touched.count || VEC_LAST(&touched).end != address)
            VEC_PUSH(&touched, (Range){address, address});
        VEC_LAST(&touched).end += access->site->size;
    }
    if (touched.count > 2 * settled + FEWEST_TO_JOIN) touched_ranges();
}

const Observer *touched_observer(void) {
    static const Observer observer = {.wants = wants, .observe = observe};
    return watching ? &observer : NULL;
}
