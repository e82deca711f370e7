// What the fast handlers of global memory have in common. For *.simd.c files.
#pragma once
#include "engine/cpu/access/fast_access.h"
#include "engine/cpu/access/site_cache.h"

static inline bool line_is_defined(const Allocation *allocation, u64 offset) {
    return __atomic_load_n(&allocation->line_defined[offset / LINE_BYTES], __ATOMIC_ACQUIRE) ==
           LINE_DEFINED;
}

static inline bool range_is_defined(const Allocation *allocation, u64 begin, u64 end) {
    if (end - begin <= LINE_BYTES && line_is_defined(allocation, begin) &&
        line_is_defined(allocation, end - 1))
        return true;
    if (__atomic_load_n(&allocation->line_defined[begin / LINE_BYTES], __ATOMIC_ACQUIRE) ==
            LINE_UNWRITTEN &&
        !memory_host_visible(allocation))
        return false;
    return defined_next_gap(allocation, begin, end).begin == end;
}

ALWAYS_INLINE bool is_one_range(const LaneAddresses *where) {
    return where->shape == SHAPE_UNIFORM ||
           (where->shape == SHAPE_LINEAR && is_one_run(where->lanes));
}

// Tests that the lanes' bytes are defined, or with `define` makes them so.
static inline bool global_defined(const CachedSite *state, const LaneAddresses *where, u32 size,
                                  bool define) {
    Allocation *allocation = state->allocation;
    for (u32 rest = where->lanes; rest;) {
        u64 begin = where->offsets[lowest_bit(rest)], end = begin;
        if (is_one_range(where)) {
            end = lane_addresses_last(where, size) + size;
            rest = 0;
        }
        for (; rest && where->offsets[lowest_bit(rest)] == end; rest &= rest - 1) end += size;
        begin += state->start, end += state->start;
        if (!define && !range_is_defined(allocation, begin, end)) return false;
        if (!define) continue;
        if (end - begin == LINE_BYTES && begin % LINE_BYTES == 0)
            __atomic_store_n(&allocation->line_defined[begin / LINE_BYTES], LINE_DEFINED,
                             __ATOMIC_RELEASE);
        else
            defined_set(allocation, begin, end - begin);
    }
    return true;
}

ALWAYS_INLINE void touch(Warp *warp, CachedSite *state, const LaneAddresses *where, u32 size) {
    if (is_one_range(where) || (where->shape == SHAPE_LINEAR && !state->exact)) {
        u32 end = lane_addresses_last(where, size) + size;
        if (state->exact) site_cache_touch_exactly(warp, state, where->first, end);
        state->first = MIN(state->first, where->first);
        state->end = MAX(state->end, end);
        return;
    }
    u32 outside =
        lanes_from(where->offsets, state->end) | ~lanes_from(where->offsets, state->first);
    if (!(outside &= where->lanes)) return;
    if (state->exact) {
        site_cache_touch_lanes(warp, state, where->offsets, 0, where->lanes, size);
        return;
    }
    u32 least = where->first, most = least;
    _Alignas(64) Slot offsets;
    FOR_CHUNKS (c)
        chunk_set(offsets, c, chunk_select(outside, c, chunk_get(where->offsets, c), splat(least)));
    FOR_ALL_LANES (lane) least = MIN(least, offsets[lane]), most = MAX(most, offsets[lane]);
    state->first = MIN(state->first, least);
    state->end = MAX(state->end, most + size);
}

ALWAYS_INLINE void place_access(RaceAccess *access, const CachedSite *state) {
    const Allocation *allocation = state->allocation;
    access->object =
        (RaceObject){allocation, allocation->name, allocation->base % LINE_BYTES, allocation->size};
    access->base = access->object.start + state->start;
}

// NULL if the instruction has no such handler.
Handler SIMD_NAME(fast_atomic)(const Insn *insn);
