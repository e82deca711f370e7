// A cached range lies within one value of an address's high word, and is short enough for 32-bit
// offsets.
#include "engine/cpu/access/site_cache.h"

#include "check/access/pieces.h"

#include <string.h>

enum { RANGE_BYTES = 1 << 30, RANGES_PER_LAUNCH = 64, BYTES_PER_RANGE = 4096 };

void site_cache_grow(Worker *worker, u32 site_count) {
    u32 old = worker->site_capacity, count = MAX(site_count, old * 2);
    worker->sites = xrealloc(worker->sites, count * sizeof(CachedSite));
    memset(worker->sites + old, 0, (count - old) * sizeof(CachedSite));
    worker->site_capacity = count;
}

bool allocation_may_race(const Run *run, const Allocation *allocation) {
    if (!run->races || allocation->kind == MEMORY_CONSTANT) return false;
    return run->plain || run->writes_anywhere || allocation->written_by_launch == run->serial ||
           allocation->name || allocation->kind == MEMORY_HEAP;
}

bool worker_is_exact(const Run *run, const Worker *worker, const Allocation *allocation) {
    Footprint *footprint = worker_footprint(run, worker);
    return footprint && (memory_host_visible(allocation) || footprint_wants_exact(footprint) ||
                         (run->races && worker->spare_ranges));
}

bool worker_touch(const Run *run, Worker *worker, Allocation *allocation, Range bytes, Touch touch,
                  const Place *place) {
    footprint_add(worker_footprint(run, worker), worker->index, allocation, bytes.begin, bytes.end,
                  touch, place);
    u64 earned = worker->spare_ranges + (bytes.end - bytes.begin) / BYTES_PER_RANGE;
    worker->spare_ranges = (u32)MIN(earned - (earned > 0), FIRST_SPARE_RANGES);
    return worker_is_exact(run, worker, allocation);
}

void worker_note_store(Worker *worker, Allocation *allocation) {
    if (allocation->kind != MEMORY_HEAP)
        map_put(&worker->stored, (uintptr_t)allocation, allocation);
}

static void flush(const Run *run, Worker *worker, CachedSite *state) {
    if (run->launch->on_store && state->first < state->end && state->touch != TOUCH_READ)
        run->launch->on_store(state->allocation, state->start + state->first,
                              state->start + state->end, state->site->element_size,
                              context_place(state->context, state->site->place));
    if (state->first < state->end) {
        Range bytes = {state->start + state->first, state->start + state->end};
        const Place *place = context_place(state->context, state->site->place);
        if (state->exact)
            state->exact = worker_touch(run, worker, state->allocation, bytes, state->touch, place);
        else
            footprint_add_ends(worker_footprint(run, worker), worker->index, state->allocation,
                               bytes.begin, bytes.end, state->touch, place);
    }
    state->first = UINT32_MAX;
    state->end = 0;
}

void site_cache_touch_exactly(Warp *warp, CachedSite *state, u32 first, u32 end) {
    if (state->exact && (first > state->end || end < state->first))
        flush(warp->run, warp->worker, state);
    state->first = MIN(state->first, first);
    state->end = MAX(state->end, end);
}

void site_cache_touch_lanes(Warp *warp, CachedSite *state, const u32 *offsets, u32 bias, u32 lanes,
                            u32 size) {
    const Run *run = warp->run;
    Worker *worker = warp->worker;
    Footprint *footprint = worker_footprint(run, worker);
    if (run->launch->on_store || !footprint) {
        FOR_EACH_LANE (lane, lanes)
            site_cache_touch_exactly(warp, state, offsets[lane] - bias,
                                     offsets[lane] - bias + size);
        return;
    }
    LaneBytes bytes = {state->start, offsets, bias, lanes, size};
    u32 ranges =
        footprint_add_lanes(footprint, worker->index, state->allocation, &bytes, state->touch,
                            context_place(state->context, state->site->place));
    worker->spare_ranges -= MIN(ranges, worker->spare_ranges);
    if (worker_is_exact(run, worker, state->allocation)) return;
    flush(run, worker, state);
    state->exact = false;
}

bool site_cache_open(Warp *warp, const Site *site, Touch touch, u64 operand) {
    const Run *run = warp->run;
    Worker *worker = warp->worker;
    CachedSite *state = &worker->sites[site->number];
    u64 address = operand + (u64)site->offset;
    Allocation *allocation = memory_near(address);
    // Heap blocks may be freed while the launch runs.
    if (!allocation || allocation->kind == MEMORY_HEAP || address % site->size ||
        !memory_holds(allocation, address, site->size) ||
        !launch_reaches(run->launch, allocation) ||
        !pieces_allow(allocation, address - allocation->base, site->size) ||
        (touch != TOUCH_READ && allocation->kind == MEMORY_CONSTANT) ||
        (touch != TOUCH_WRITE && allocation->partial))
        return false;
    if (state->allocation)
        flush(run, worker, state);
    else
        VEC_PUSH(&worker->used_sites, site->number);

    u64 offset = address - allocation->base;
    Range room = pieces_room(allocation, offset);
    u64 back = MIN(MIN(offset - room.begin, (u32)operand), RANGE_BYTES) / site->size * site->size;
    u64 ahead = MIN(room.end - site->size - offset, UINT32_MAX - (u32)operand);
    bool races = allocation_may_race(run, allocation) || (run->races && touch != TOUCH_READ);
    *state = (CachedSite){.high = (u32)(operand >> 32),
                          .low = (u32)(operand - back),
                          .limit = (u32)(back + MIN(ahead, RANGE_BYTES - 32) + 1),
                          .races = races && !run->is_solitary,
                          .exact = worker_is_exact(run, worker, allocation),
                          .data = allocation->data + offset - back,
                          .start = offset - back,
                          .allocation = allocation,
                          .context = warp->context,
                          .site = site,
                          .touch = touch,
                          .first = UINT32_MAX};
    // A read may come upon what the host has stored.
    if (!allocation->all_defined && (touch != TOUCH_READ || memory_host_visible(allocation)))
        worker_note_store(worker, allocation);
    return true;
}

void site_cache_close(const Run *run, Worker *worker) {
    VEC_EACH (number, &worker->used_sites) {
        flush(run, worker, &worker->sites[*number]);
        worker->sites[*number] = (CachedSite){0};
    }
    worker->used_sites.count = 0;
    worker->is_early = false;
    worker->spare_ranges = MAX(worker->spare_ranges, RANGES_PER_LAUNCH);
    for (size_t i = 0; i < worker->stored.capacity; i++)
        if (worker->stored.entries[i].value) defined_refresh(worker->stored.entries[i].value);
    map_free(&worker->stored);
}

void site_cache_follow_cluster(const Run *run, Worker *worker, const Cluster *cluster) {
    if (worker->is_early != cluster->has_waited) return;
    VEC_EACH (number, &worker->used_sites) {
        flush(run, worker, &worker->sites[*number]);
        worker->sites[*number].exact = true;
    }
    worker->is_early = !cluster->has_waited;
}

// The other threads of its cluster may be ordered behind it by barriers, so it speaks for them.
void warp_waits_for_primary(Warp *warp) {
    if (!warp->worker->is_early) return;
    warp->block->cluster->has_waited = true;
    __atomic_store_n(&warp->run->some_waited, true, __ATOMIC_RELAXED);
    site_cache_follow_cluster(warp->run, warp->worker, warp->block->cluster);
}
