// Keeps the last visit of each warp from each site: whatever follows that follows the earlier ones.
#include "check/sync/visits.h"

#include "check/words.h"

#include <stdlib.h>

typedef struct LastVisit {
    Visit visit;
    u32 time;
} LastVisit;

static const Place *place_of(const Visit *visit) {
    const Detector *detector = visit->visitor->block->detector;
    return detector->place_of(detector, visit->site);
}

static Phrase block_text(const BlockOrder *block_order) {
    const Detector *detector = block_order->detector;
    return words_index(detector->block_index(detector, block_order->number),
                       detector->launch->grid);
}

static void send(const Visit *visit, const BlockOrder *host, FindingKind kind, Severity severity,
                 const char *fault, const char *help) {
    const BlockOrder *own = visit->visitor->block;
    const LaunchInfo *launch = host->detector->launch;
    u64 key = hash_place(hash_mix(kind, (uintptr_t)fault), place_of(visit));
    if (own->muted || host->muted || finding_repeat(key, 1)) return;
    u32 thread = (u32)(visit->visitor - own->warps) * 32 + lowest_bit(visit->lanes);
    bool is_tensor = agent_kind(visit->agent) == AGENT_TENSOR;
    const char *work = is_tensor ? "a tensor core" : "an asynchronous copy";
    Finding *finding = finding_new(
        kind, severity, "in " MARK_SYMBOL ", %s %s the shared memory of a block that %s",
        launch->kernel, visit->agent ? work : "a thread", visit->verb, fault);
    finding_at_device(finding, "access", place_of(visit),
                      "%sthread %s of block %s %s that of block %s",
                      is_tensor      ? "work issued by "
                      : visit->agent ? "a copy by "
                                     : "",
                      words_index(thread, launch->block).text, block_text(own).text, visit->verb,
                      block_text(host).text);
    finding_at_launch(finding, launch);
    finding_help(finding, "%s", help);
    finding_send(finding, key, 1);
}

static void judge_start(const Visit *visit, const BlockOrder *host) {
    View known = {0};
    warp_order_give(visit->visitor, visit->lanes, &known);
    bool started = view_is_after_start(&known, host);
    view_clear(&known);
    if (!started)
        send(visit, host, FINDING_RACE, SEVERITY_ERROR, "may not have started",
             "the blocks of a cluster need not start at the same moment. Call cluster.sync(), or "
             "barrier.cluster.arrive and barrier.cluster.wait, before the first access to another "
             "block's shared memory");
}

void visits_add(Map *visits, const BlockOrder *host, const Visit *visit) {
    u64 key = hash_mix(hash_mix(visit->site, (u64)visit->visitor->number << 32 | visit->lanes),
                       visit->agent);
    LastVisit *last = map_get(visits, key);
    u32 time = visit->visitor->block->clock;
    if (!last) {
        map_put(visits, key, last = xalloc(sizeof *last));
        if (visit->visitor->block != host && !visit->polled && !visit->too_late)
            judge_start(visit, host);
    }
    *last = (LastVisit){*visit, time};
}

static bool is_over(const LastVisit *last, const BlockOrder *host) {
    Past past = {last->visit.visitor->number, last->time, last->visit.agent};
    FOR_EACH_BIT (lane, last->visit.lanes)
        if (!view_is_after(&host->view, host->detector, past, lane)) return false;
    return true;
}

static const char *advice_for(const Visit *visit, const BlockOrder *host) {
    if (agent_kind(visit->agent) == AGENT_BULK_READS)
        return "before it exits, the thread that issued the copy should run "
               "cp.async.bulk.commit_group and cp.async.bulk.wait_group.read 0. Otherwise the next "
               "block may be given that memory while the copy reads it";
    if (agent_kind(visit->agent) == AGENT_TENSOR)
        return "shared memory lasts only as long as its block. Before that block exits, it must "
               "wait on the mbarrier of a tcgen05.commit that follows this instruction";
    if (visit->visitor->block == host)
        return "before the block exits, wait on the mbarrier that the copy completes on. If that "
               "is another block's, let it wait and then call cluster.sync()";
    if (visit->agent)
        return "shared memory lasts only as long as its block. That block must wait on the "
               "mbarrier that the copy completes on, before it exits";
    return "shared memory lasts only as long as its block. Call cluster.sync() after the last "
           "access to another block's memory or mbarriers, and before any block exits";
}

// PTX does not clearly forbid a block to leave its own copies pending, so that is a note.
void visits_judge(const Map *visits, BlockOrder *host, bool polled) {
    block_order_gather_views(host);
    for (size_t i = 0; i < visits->capacity; i++) {
        const LastVisit *last = visits->entries[i].value;
        if (!last || is_over(last, host)) continue;
        const Visit *visit = &last->visit;
        if (visit->strong && polled && !visit->too_late) continue;
        send(visit, host, FINDING_USE_AFTER_FREE,
             visit->visitor->block == host ? SEVERITY_NOTE : SEVERITY_ERROR, "may have exited",
             advice_for(visit, host));
    }
}

void visits_free(Map *visits) {
    for (size_t i = 0; i < visits->capacity; i++) free(visits->entries[i].value);
    map_free(visits);
}
