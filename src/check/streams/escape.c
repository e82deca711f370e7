// The graph's own bytes are known only when it runs, so those of the escaped work are kept till
// then.
#include "check/streams/escape.h"

#include "check/streams/report.h"

enum { MOST_KEPT = 256 };

typedef struct Escaped {
    CaptureMark mark;
    Operation operation;
    OperationSite site;
    u64 number; // the same for all the sites of one operation
    bool is_reported;
} Escaped;

static Escaped kept[MOST_KEPT]; // a ring
static u64 kept_count;

static void keep(const Footprint *footprint, const OperationSite *site, u64 number) {
    Escaped *one = &kept[kept_count++ % MOST_KEPT];
    extents_free(&one->site.bytes);
    *one = (Escaped){footprint->mark, footprint->operation, *site, number, false};
    one->site.bytes = (Extents){.limit = site->bytes.limit};
    extents_add_all(&one->site.bytes, &site->bytes);
    extents_settle(&one->site.bytes);
}

// Libraries prepare tables for later nodes in streams of their own, but nodes only read those. The
// default stream is where work goes when its stream was forgotten.
static bool is_suspect(const Escaped *one, CaptureMark node, Touch touch) {
    return one->mark.capture == node.capture &&
           (one->operation.queue_kind == QUEUE_LEGACY || node.position < one->mark.position ||
            touch_stores(touch));
}

// An operation counts once, however many nodes share its data and however often they run.
static void mark_reported(u64 number) {
    for (Escaped *one = kept; one < kept + MIN(kept_count, MOST_KEPT); one++)
        one->is_reported |= one->number == number;
}

static void compare(const Footprint *node, const OperationSite *site) {
    for (const Escaped *one = kept; one < kept + MIN(kept_count, MOST_KEPT); one++) {
        if (one->is_reported || !is_suspect(one, node->mark, site->touch) ||
            one->site.serial != site->serial ||
            (!touch_stores(one->site.touch) && !touch_stores(site->touch)) ||
            range_is_empty(extents_first_common(&one->site.bytes, &site->bytes)))
            continue;
        stream_report_escape(site->allocation,
                             (Party){&one->operation, one->site.place, one->site.touch},
                             (Party){&node->operation, site->place, site->touch});
        mark_reported(one->number);
    }
}

void escape_look_at(const Footprint *footprint) {
    OperationKind kind = footprint->operation.kind;
    if (kind == OPERATION_ALLOCATE || kind == OPERATION_FREE || footprint->operation.is_guessed)
        return;
    u64 number = kept_count;
    VEC_EACH (site, &footprint->sites) {
        if (footprint->mark.escaped)
            keep(footprint, *site, number);
        else
            compare(footprint, *site);
    }
}

bool escape_happened(u64 capture) {
    for (const Escaped *one = kept; capture && one < kept + MIN(kept_count, MOST_KEPT); one++)
        if (one->mark.capture == capture) return true;
    return false;
}
