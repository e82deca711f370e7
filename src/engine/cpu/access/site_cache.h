// Each worker remembers, for each site, the allocation that it last reached. That makes the bounds
// check of the next access two comparisons, and gathers the site's footprint into long ranges.
#pragma once
#include "engine/cpu/state.h"

void site_cache_grow(Worker *worker, u32 site_count);
// Aims the site's state at the allocation around a lane's address operand. False if the access
// needs the general path.
bool site_cache_open(Warp *warp, const Site *site, Touch touch, u64 operand);
// Bytes [first, end), counted from the cached range's start, where an exact footprint is wanted.
void site_cache_touch_exactly(Warp *warp, CachedSite *state, u32 first, u32 end);
// Likewise, the bytes at offsets[lane] - bias.
void site_cache_touch_lanes(Warp *warp, CachedSite *state, const u32 *offsets, u32 bias, u32 lanes,
                            u32 size);
// At the end of a launch.
void site_cache_close(const Run *run, Worker *worker);

// A footprint that need not be exact is so anyway while that is cheap, for a stream that is made
// later may race with it. Each worker starts with this many ranges to spend, and earns more.
enum { FIRST_SPARE_RANGES = 1 << 14 };
// Gives bytes that were all touched to the worker's footprint. Returns whether it should go on so.
bool worker_touch(const Run *run, Worker *worker, Allocation *allocation, Range bytes, Touch touch,
                  const Place *place);
static inline Footprint *worker_footprint(const Run *run, const Worker *worker) {
    return worker->is_early ? run->launch->early_footprint : run->launch->footprint;
}
// In a dependent launch: the worker is about to run this cluster, or the cluster has just waited.
void site_cache_follow_cluster(const Run *run, Worker *worker, const Cluster *cluster);
void warp_waits_for_primary(Warp *warp);

// Whether an access must be checked for races.
bool allocation_may_race(const Run *run, const Allocation *allocation);
// Whether another host thread may use its bytes while a worker does.
static inline bool allocation_is_contended(const Run *run, const Allocation *allocation) {
    return run->detector.parallel || memory_host_visible(allocation);
}
bool worker_is_exact(const Run *run, const Worker *worker, const Allocation *allocation);
void worker_note_store(Worker *worker, Allocation *allocation);

static inline Shadow allocation_shadow(const Warp *warp, const Allocation *allocation) {
    const Detector *detector = &warp->run->detector;
    return (Shadow){allocation->race_lines, detector->stamp, detector->parallel,
                    &warp->worker->spills};
}
