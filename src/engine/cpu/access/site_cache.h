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
// At the end of a launch.
void site_cache_close(const Run *run, Worker *worker);

// Whether an access must be checked for races.
bool allocation_may_race(const Run *run, const Allocation *allocation);
bool allocation_needs_exact(const Run *run, const Allocation *allocation);
void worker_note_store(Worker *worker, Allocation *allocation);

static inline Shadow allocation_shadow(const Warp *warp, const Allocation *allocation) {
    const Detector *detector = &warp->run->detector;
    return (Shadow){allocation->race_lines, detector->stamp, detector->parallel,
                    &warp->worker->spills};
}
