// Plain loads and stores whose lanes all lie in one allocation, or in one local object.
#include "check/race/scatter.h"
#include "check/race/slices.h"
#include "engine/cpu/access/fast_global.h"

ALWAYS_INLINE const Insn *access_local(Warp *warp, const Insn *insn, const u32 *addresses, u32 name,
                                       Action action, u32 size) {
    const Site *site = insn->detail;
    const CallContext *owner = context_of_object(warp->context, name);
    if (size < 4 || !owner) return run_access(&warp->lanes, insn);
    LocalObject object = owner->code->objects[name - owner->first_object];
    WarpStack *stack = &warp->stack;
    LaneAddresses where;
    u32 lanes = warp->lanes.active, low = WINDOW_MIDDLE + object.offset - (u32)site->offset;
    if (!lane_addresses_of(&where, addresses, low, lanes, size) ||
        (where.first + object.offset) % size ||
        !lane_addresses_below(&where, limit_for(object.size, size), size))
        return run_access(&warp->lanes, insn);
    u32 base = owner->base + owner->code->register_slots, *slots[MOST_ACCESS_WORDS], unsure = 0;
    Slot *frame = stack->slots + base;
    u32 *fresh = stack->predicates + base, *spoiled = stack->spoiled + base;
    data_slots(warp, insn, action, size, slots);
    if (where.shape == SHAPE_UNIFORM) {
        u32 word = (object.offset + where.first) / 4;
        FOR_WORDS (i, size) unsure |= fresh[word + i] | spoiled[word + i];
        if (action == ACTION_LOAD && unsure & lanes) return run_access(&warp->lanes, insn);
        FOR_WORDS (i, size) {
            u32 *to = action == ACTION_LOAD ? slots[i] : frame[word + i];
            const u32 *from = action == ACTION_LOAD ? frame[word + i] : slots[i];
            FOR_CHUNKS (c) chunk_put(to, c, lanes, chunk_get(from, c));
            if (action == ACTION_STORE) fresh[word + i] &= ~lanes, spoiled[word + i] &= ~lanes;
        }
    } else if (action == ACTION_STORE) {
        FOR_EACH_LANE (lane, lanes) {
            u32 word = (object.offset + where.offsets[lane]) / 4;
            FOR_WORDS (i, size) {
                frame[word + i][lane] = slots[i][lane];
                fresh[word + i] &= ~(1U << lane), spoiled[word + i] &= ~(1U << lane);
            }
        }
    } else {
        FOR_EACH_LANE (lane, lanes) {
            u32 word = (object.offset + where.offsets[lane]) / 4;
            FOR_WORDS (i, size) unsure |= (fresh[word + i] | spoiled[word + i]) >> lane;
        }
        if (unsure & 1) return run_access(&warp->lanes, insn);
        FOR_EACH_LANE (lane, lanes)
            FOR_WORDS (i, size)
                slots[i][lane] = frame[(object.offset + where.offsets[lane]) / 4 + i][lane];
    }
    return lanes_go(&warp->lanes, insn + 1);
}

// Gives the results of a load their taints. False unless no lane's line has ever been written.
static bool taint_unwritten(Warp *warp, const Insn *insn, const CachedSite *state,
                            const LaneAddresses *where) {
    const Allocation *allocation = state->allocation;
    const Site *site = insn->detail;
    u32 written = memory_host_visible(allocation);
    FOR_EACH_LANE (lane,
                   where->shape == SHAPE_UNIFORM ? where->lanes & -where->lanes : where->lanes)
        written |=
            __atomic_load_n(
                &allocation->line_defined[(state->start + where->offsets[lane]) / LINE_BYTES],
                __ATOMIC_ACQUIRE) ^
            LINE_UNWRITTEN;
    if (written) return false;
    FirstRead read = {.storage = STORAGE_GLOBAL,
                      .allocation = allocation,
                      .variable = allocation->name,
                      .offset = state->start + where->first,
                      .object_size = allocation->size};
    Origin origin = taint_origin_of_load(warp, site, lowest_bit(where->lanes), read);
    Taint taint;
    taint.lanes = where->lanes;
    FOR_CHUNKS (c) {
        chunk_set(taint.bits, c, splat(low_bits(MIN(site->size, 4) * 8)));
        chunk_set(taint.origins, c, splat(origin));
    }
    for (u32 i = 0; i < insn->result_count; i++) taint_put(warp, insn->arg[i], &taint);
    return true;
}

ALWAYS_INLINE const Insn *access_global(Warp *warp, const Insn *insn, CachedSite *state,
                                        const u32 *addresses, Action action, u32 size) {
    const Site *site = insn->detail;
    const Run *run = warp->run;
    Allocation *allocation = state->allocation;
    LaneAddresses where;
    if (UNLIKELY(!lane_addresses_of(&where, addresses, state->low, warp->lanes.active, size) ||
                 where.first % size || !lane_addresses_below(&where, state->limit, size)))
        return run_access(&warp->lanes, insn);
    if (!__atomic_load_n(&allocation->all_defined, __ATOMIC_RELAXED) &&
        (action == ACTION_LOAD ? run->reads_defined : run->tracks_defined) &&
        !global_defined(state, &where, size, action == ACTION_STORE)) {
        if (action == ACTION_STORE || !taint_unwritten(warp, insn, state, &where))
            return run_access(&warp->lanes, insn);
        warp->lanes.reach = 0; // the next instruction must see the taint
    }
    touch(warp, state, &where, size);
    if (where.shape == SHAPE_LINEAR)
        for (u32 i = 0; i < WARP_SIZE * size; i += 64)
            __builtin_prefetch(state->data + where.first + PREFETCHED_LINES * LINE_BYTES + i);
    u32 *slots[MOST_ACCESS_WORDS];
    data_slots(warp, insn, action, size, slots);
    if (state->races) {
        Shadow shadow = allocation_shadow(warp, allocation);
        if (where.shape == SHAPE_ANY && shadow.spills->has_settled)
            FOR_EACH_LANE (lane, where.lanes) __builtin_prefetch(state->data + where.offsets[lane]);
        RaceAccess access =
            race_access(warp, site, &where, action, size, plain_flags(site), state->data, slots);
        place_access(&access, state);
        race_check(&shadow, &access);
    } else if (action == ACTION_STORE) {
        lanes_deposit(state->data, where.offsets, where.shape, where.lanes, size,
                      (const u32 *const *)slots);
    }
    if (action == ACTION_LOAD)
        lanes_fetch(state->data, state->limit - 1 + size, &where, size, slots);
    return lanes_go(&warp->lanes, insn + 1);
}

typedef const Insn *Elsewhere(Warp *warp, const Insn *insn, const u32 *low, u32 high);

ALWAYS_INLINE const Insn *access_generic(Warp *warp, const Insn *insn, Action action, u32 size,
                                         Elsewhere *elsewhere) {
    const Site *site = insn->detail;
    const Operand *address = address_of(insn, action, size);
    const u32 *lows = lanes_source(&warp->lanes, address[0]);
    const u32 *highs = lanes_source(&warp->lanes, address[1]);
    u32 leader = lowest_bit(warp->lanes.active), high = highs[leader];
    CachedSite *state = &warp->worker->sites[site->number];
    if (UNLIKELY(lanes_unlike(highs, high) & warp->lanes.active))
        return run_access(&warp->lanes, insn);
    if (UNLIKELY(high != state->high || lows[leader] - state->low >= state->limit ||
                 state->context != warp->context)) {
        if (high > WINDOW_NAME_MASK) return elsewhere(warp, insn, lows, high);
        if (!site_cache_open(warp, site, action == ACTION_LOAD ? TOUCH_READ : TOUCH_WRITE,
                             (u64)high << 32 | lows[leader]))
            return run_access(&warp->lanes, insn);
    }
    return access_global(warp, insn, state, lows, action, size);
}

#define DEFINE_HANDLERS(name, action, size)                                                        \
    static __attribute__((noinline))                                                               \
    const Insn *elsewhere_##name(Warp *warp, const Insn *insn, const u32 *low, u32 high) {         \
        if (high == warp->block->cluster->window)                                                  \
            return SIMD_NAME(shared_accesses)[action][lowest_bit(size)](warp, insn, low,           \
                                                                        -(u32)WINDOW_MIDDLE);      \
        if ((high & ~(u32)WINDOW_NAME_MASK) != WINDOW_LOCAL)                                       \
            return run_access(&warp->lanes, insn);                                                 \
        return access_local(warp, insn, low, high & WINDOW_NAME_MASK, action, size);               \
    }                                                                                              \
    static __attribute__((noinline)) const Insn *generic_##name(Lanes *lanes, const Insn *insn) {  \
        return access_generic(warp_of(lanes), insn, action, size, elsewhere_##name);               \
    }                                                                                              \
    static const Insn *local_##name(Lanes *lanes, const Insn *insn) {                              \
        const Operand *address = address_of(insn, action, size);                                   \
        const u32 *highs = lanes_source(lanes, address[1]);                                        \
        u32 high = highs[lowest_bit(lanes->active)];                                               \
        if (UNLIKELY(lanes_unlike(highs, high) & lanes->active)) return run_access(lanes, insn);   \
        return elsewhere_##name(warp_of(lanes), insn, lanes_source(lanes, address[0]), high);      \
    }

#define DEFINE_SIZE(size)                                                                          \
    DEFINE_HANDLERS(load_##size, ACTION_LOAD, size)                                                \
    DEFINE_HANDLERS(store_##size, ACTION_STORE, size)
DEFINE_SIZE(1)
DEFINE_SIZE(2)
DEFINE_SIZE(4)
DEFINE_SIZE(8)
DEFINE_SIZE(16)

// Whether lane i has the address of lane 0 plus i * stride, with that high word.
ALWAYS_INLINE bool are_spaced(const u32 *lows, const u32 *highs, u32 high, u32 stride) {
    Words odd = {0};
    FOR_CHUNKS (c)
        odd |= (chunk_get(lows, c) ^ (chunk_lane_numbers(c) * stride + lows[0])) |
               (chunk_get(highs, c) ^ high);
    return chunk_is_zero(odd);
}

ALWAYS_INLINE void move_adjacent(Warp *warp, const Insn *insn, CachedSite *state, u32 at,
                                 Action action, u32 size) {
    u32 *slots[MOST_ACCESS_WORDS], bytes = WARP_SIZE * size;
    u8 *data = state->data + at;
    data_slots(warp, insn, action, size, slots);
    // A warp soon after this one is likely to want what lies a little further on.
    for (u32 i = 0; i < bytes; i += 64)
        __builtin_prefetch(data + PREFETCHED_LINES * LINE_BYTES + i);
    // And this one, if it strides through a grid, what lies a few strides on.
    __builtin_prefetch(data + (ptrdiff_t)(i32)(at - state->last) * PREFETCHED_STRIDES);
    state->last = at;
    if (UNLIKELY(at < state->first)) state->first = at;
    state->end = MAX(state->end, at + bytes);
    if (action == ACTION_STORE)
        FOR_CHUNKS (c) chunk_set(data, c, chunk_get(slots[0], c));
    else
        FOR_WORDS (i, size)
            FOR_CHUNKS (c) chunk_set(slots[i], c, chunk_adjacent(data, c, i, size));
}

// Adjacent elements in bounds. They must be defined, or
// be a line that a store defines; loads that may race are of one line too.
ALWAYS_INLINE const Insn *access_watched(Warp *warp, const Insn *insn, CachedSite *state, u32 at,
                                         Action action, u32 size, Handler otherwise) {
    const Site *site = insn->detail;
    Allocation *allocation = state->allocation;
    u32 bytes = WARP_SIZE * size;
    u64 offset = state->start + at;
    bool one_line = size == 4 && !((allocation->base | offset) % LINE_BYTES);
    bool defined = __atomic_load_n(&allocation->all_defined, __ATOMIC_RELAXED) ||
                   (size <= 4 && line_is_defined(allocation, offset) &&
                    line_is_defined(allocation, offset + bytes - 1));
    if (UNLIKELY((!defined && (action == ACTION_LOAD || !one_line)) ||
                 (state->races && !one_line) ||
                 (state->exact && (at > state->end || at + bytes < state->first))))
        return otherwise(&warp->lanes, insn);
    Shadow shadow;
    Line *line = NULL;
    if (state->races) {
        shadow = allocation_shadow(warp, allocation);
        __builtin_prefetch((Line *)shadow.lines + offset / LINE_BYTES + PREFETCHED_LINES);
        line =
            full_line_begin(&shadow, offset, warp->order, warp->context->first_site + site->index,
                            action == ACTION_STORE ? ACCESS_WRITES : plain_flags(site));
        if (!line) return otherwise(&warp->lanes, insn);
    }
    if (!defined)
        __atomic_store_n(&allocation->line_defined[offset / LINE_BYTES], LINE_DEFINED,
                         __ATOMIC_RELEASE);
    move_adjacent(warp, insn, state, at, action, size);
    if (line) full_line_end(&shadow, line);
    return lanes_go(&warp->lanes, insn + 1);
}

// The only active lane, where the site's cached range holds its address.
ALWAYS_INLINE const Insn *access_lone(Warp *warp, const Insn *insn, Action action, u32 size,
                                      Handler otherwise) {
    Lanes *lanes = &warp->lanes;
    const Site *site = insn->detail;
    CachedSite *state = &warp->worker->sites[site->number];
    const Operand *address = address_of(insn, action, size);
    u32 lane = lowest_bit(lanes->active), at = lanes_source(lanes, address[0])[lane] - state->low;
    if (UNLIKELY(at >= state->limit || at % size || state->context != warp->context ||
                 lanes_source(lanes, address[1])[lane] != state->high ||
                 (state->exact && (at > state->end || at + size < state->first))))
        return otherwise(lanes, insn);
    Allocation *allocation = state->allocation;
    u64 offset = state->start + at;
    if (!__atomic_load_n(&allocation->all_defined, __ATOMIC_RELAXED) &&
        !line_is_defined(allocation, offset)) {
        if (action == ACTION_LOAD) return otherwise(lanes, insn);
        if (warp->run->tracks_defined) defined_set(allocation, offset, size);
    }
    Shadow shadow;
    Line *line = NULL;
    if (state->races) {
        shadow = allocation_shadow(warp, allocation);
        line = lone_lane_begin(&shadow, allocation->base % LINE_BYTES + offset, warp->order, lane,
                               warp->context->first_site + site->index,
                               action == ACTION_STORE ? ACCESS_WRITES : plain_flags(site), size,
                               allocation);
        if (!line) return otherwise(lanes, insn);
    }
    state->first = MIN(state->first, at);
    state->end = MAX(state->end, at + size);
    u32 *slots[MOST_ACCESS_WORDS];
    data_slots(warp, insn, action, size, slots);
    FOR_WORDS (i, size) {
        if (action == ACTION_STORE)
            memcpy(state->data + at + i * 4, &slots[i][lane], MIN(size, 4));
        else
            chunk_put(slots[i], lane / CHUNK_LANES, 1U << lane,
                      splat(word_at(state->data + at + i * 4, size)));
    }
    if (line) full_line_end(&shadow, line);
    return lanes_go(lanes, insn + 1);
}

// Whether the bytes of evenly spaced lanes are defined, or with `define` have been made so.
ALWAYS_INLINE bool strided_defined(Allocation *allocation, u64 offset, u32 stride, u32 size,
                                   bool define) {
    for (u32 lane = 0; lane < WARP_SIZE; lane++, offset += stride) {
        if (line_is_defined(allocation, offset)) continue;
        if (define)
            defined_set(allocation, offset, size);
        else if (!range_is_defined(allocation, offset, offset + size))
            return false;
    }
    return true;
}

// A whole warp whose lanes are evenly spaced, with gaps: a field of structs, or a column.
ALWAYS_INLINE const Insn *access_strided(Warp *warp, const Insn *insn, Action action, u32 size,
                                         Handler otherwise) {
    Lanes *lanes = &warp->lanes;
    const Site *site = insn->detail;
    CachedSite *state = &warp->worker->sites[site->number];
    const Operand *address = address_of(insn, action, size);
    const u32 *lows = lanes_source(lanes, address[0]);
    u32 at = lows[0] - state->low, stride = lows[1] - lows[0];
    u64 last = at + (u64)(WARP_SIZE - 1) * stride;
    if (stride <= size || stride >= LONGEST_STRIDE || (state->races && stride < NARROWEST_STRIDE) ||
        last >= state->limit || (at | stride) % size || state->context != warp->context ||
        !are_spaced(lows, lanes_source(lanes, address[1]), state->high, stride))
        return otherwise(lanes, insn);
    Allocation *allocation = state->allocation;
    if (!__atomic_load_n(&allocation->all_defined, __ATOMIC_RELAXED) &&
        (action == ACTION_LOAD ? warp->run->reads_defined : warp->run->tracks_defined) &&
        !strided_defined(allocation, state->start + at, stride, size, action == ACTION_STORE))
        return otherwise(lanes, insn);
    struct Slices *slices = NULL;
    if (state->races) {
        Shadow shadow = allocation_shadow(warp, allocation);
        u64 start = allocation->base % LINE_BYTES;
        Comb comb = {.order = warp->order,
                     .allocation = allocation,
                     .site = warp->context->first_site + site->index,
                     .flags = action == ACTION_STORE ? ACCESS_WRITES : plain_flags(site),
                     .size = size,
                     .lanes = ALL_LANES,
                     .stride = stride,
                     .origin = (i64)(start + state->start + at),
                     .end = start + allocation->size};
        if (!(slices = slices_begin(&shadow, &comb, ALL_LANES))) return otherwise(lanes, insn);
    }
    if (state->exact) {
        site_cache_touch_lanes(warp, state, lows, state->low, ALL_LANES, size);
    } else {
        state->first = MIN(state->first, at);
        state->end = MAX(state->end, (u32)last + size);
    }
    u32 *slots[MOST_ACCESS_WORDS];
    u8 *data = state->data + at;
    data_slots(warp, insn, action, size, slots);
#pragma GCC unroll 4
    for (u32 c = 0; c < CHUNKS; c++, data += (size_t)stride * CHUNK_LANES) {
        FOR_WORDS (i, size) {
            if (action == ACTION_LOAD)
                chunk_set(slots[i], c, chunk_strided(data + i * 4, stride, size));
            else
#pragma GCC unroll 8
                for (size_t j = 0; j < CHUNK_LANES; j++)
                    memcpy(data + j * stride + i * 4, &slots[i][c * CHUNK_LANES + j], MIN(size, 4));
        }
    }
    if (slices) slices_end(slices);
    return lanes_go(lanes, insn + 1);
}

// Lets the site's footprint take in offsets from `least` to `most`. False if it must have no gaps.
ALWAYS_INLINE bool widen_footprint(CachedSite *state, Words least, Words most, u32 size) {
    if (chunk_is_zero((Words)((Ints)least < (i32)MIN(state->first, INT32_MAX)) |
                      (Words)((Ints)(most + size) > (i32)state->end)))
        return true;
    if (state->exact) return false;
    u32 first = state->first, last = 0;
    for (u32 i = 0; i < CHUNK_LANES; i++) first = MIN(first, least[i]), last = MAX(last, most[i]);
    state->first = first;
    state->end = MAX(state->end, last + size);
    return true;
}

// A load from defined memory that cannot race, by lanes that lie anywhere in the cached range.
ALWAYS_INLINE const Insn *load_anywhere(Warp *warp, const Insn *insn, u32 size, Handler otherwise) {
    Lanes *lanes = &warp->lanes;
    const Site *site = insn->detail;
    CachedSite *state = &warp->worker->sites[site->number];
    if (state->races || state->context != warp->context ||
        !__atomic_load_n(&state->allocation->all_defined, __ATOMIC_RELAXED))
        return otherwise(lanes, insn);
    const Operand *address = address_of(insn, ACTION_LOAD, size);
    const u32 *lows = lanes_source(lanes, address[0]), *highs = lanes_source(lanes, address[1]);
    u32 active = lanes->active, first = lows[lowest_bit(active)] - state->low;
    _Alignas(64) Slot offsets; // the idle lanes repeat the first
    Words odd = {0}, apart = {0}, least = splat(first), most = least;
    FOR_CHUNKS (c) {
        Words own = chunk_select(active, c, chunk_get(lows, c) - state->low, splat(first));
        chunk_set(offsets, c, own);
        odd |= chunk_select(active, c, chunk_get(highs, c) ^ state->high, splat(0));
        apart |= own ^ first;
        least = min_unsigned(least, own), most = max_unsigned(most, own);
    }
    odd |= ((apart | first) & (size - 1)) | (Words)(most >= state->limit);
    if (!chunk_is_zero(odd) || !widen_footprint(state, least, most, size))
        return otherwise(lanes, insn);
    u32 *slots[MOST_ACCESS_WORDS];
    data_slots(warp, insn, ACTION_LOAD, size, slots);
    if (chunk_is_zero(apart))
        FOR_WORDS (i, size)
            FOR_CHUNKS (c)
                chunk_put(slots[i], c, active, splat(word_at(state->data + first + i * 4, size)));
    else
        fetch_chunks(state->data, offsets, active, size, slots);
    return lanes_go(lanes, insn + 1);
}

#define DEFINE_SHAPES(name, action, size)                                                          \
    static __attribute__((noinline)) const Insn *lone_##name(Lanes *lanes, const Insn *insn) {     \
        return access_lone(warp_of(lanes), insn, action, size, generic_##name);                    \
    }                                                                                              \
    static __attribute__((noinline)) const Insn *loose_##name(Lanes *lanes, const Insn *insn) {    \
        if (action == ACTION_STORE) return generic_##name(lanes, insn);                            \
        return load_anywhere(warp_of(lanes), insn, size, generic_##name);                          \
    }                                                                                              \
    static __attribute__((noinline)) const Insn *strided_##name(Lanes *lanes, const Insn *insn) {  \
        return access_strided(warp_of(lanes), insn, action, size, loose_##name);                   \
    }                                                                                              \
    static inline const Insn *shaped_##name(Lanes *lanes, const Insn *insn) {                      \
        if (lanes->active == ALL_LANES) return strided_##name(lanes, insn);                        \
        if (lanes->active & (lanes->active - 1)) return loose_##name(lanes, insn);                 \
        return lone_##name(lanes, insn);                                                           \
    }
#define DEFINE_SHAPES_OF(size)                                                                     \
    DEFINE_SHAPES(load_##size, ACTION_LOAD, size)                                                  \
    DEFINE_SHAPES(store_##size, ACTION_STORE, size)
DEFINE_SHAPES_OF(1)
DEFINE_SHAPES_OF(2)
DEFINE_SHAPES_OF(4)
DEFINE_SHAPES_OF(8)
DEFINE_SHAPES_OF(16)

// A whole warp on adjacent elements. Stores are of words.
ALWAYS_INLINE const Insn *access_adjacent(Warp *warp, const Insn *insn, Action action, u32 size,
                                          AdjacentAccess *rest, Handler otherwise) {
    Lanes *lanes = &warp->lanes;
    if (UNLIKELY(lanes->active != ALL_LANES)) return otherwise(lanes, insn);
    const Site *site = insn->detail;
    CachedSite *state = &warp->worker->sites[site->number];
    const Operand *address = address_of(insn, action, size);
    const u32 *lows = lanes_source(lanes, address[0]);
    u32 at = lows[0] - state->low;
    if (UNLIKELY((u64)at + (WARP_SIZE - 1) * size >= state->limit || at % size ||
                 state->context != warp->context ||
                 !are_spaced(lows, lanes_source(lanes, address[1]), state->high, size)))
        return otherwise(lanes, insn);
    return rest(warp, insn, state, at);
}

#define DEFINE_ADJACENT(name, action, size)                                                        \
    static const Insn *watched_##name(Warp *warp, const Insn *insn, CachedSite *state, u32 at) {   \
        return access_watched(warp, insn, state, at, action, size, generic_##name);                \
    }                                                                                              \
    static const Insn *adjacent_##name(Lanes *lanes, const Insn *insn) {                           \
        return access_adjacent(warp_of(lanes), insn, action, size, watched_##name, shaped_##name); \
    }
DEFINE_ADJACENT(load_1, ACTION_LOAD, 1)
DEFINE_ADJACENT(load_2, ACTION_LOAD, 2)
DEFINE_ADJACENT(load_4, ACTION_LOAD, 4)
DEFINE_ADJACENT(load_8, ACTION_LOAD, 8)
DEFINE_ADJACENT(load_16, ACTION_LOAD, 16)
DEFINE_ADJACENT(store_4, ACTION_STORE, 4)

static const Handler adjacent_loads[] = BY_SIZE(adjacent_load);

static AdjacentAccess *rest_of_adjacent(const Insn *insn) {
    static AdjacentAccess *const watched_loads[] = BY_SIZE(watched_load);
    for (u32 i = 0; i < COUNT_OF(adjacent_loads); i++)
        if (insn->run == adjacent_loads[i]) return watched_loads[i];
    return insn->run == adjacent_store_4 ? watched_store_4 : NULL;
}

const FastAccesses SIMD_NAME(fast_accesses) = {rest_of_adjacent, SIMD_NAME(loads_shared_words)};

Handler SIMD_NAME(fast_access)(const Insn *insn) {
    static const Handler local[2][5] = {BY_SIZE(local_load), BY_SIZE(local_store)};
    static const Handler shaped_stores[] = BY_SIZE(shaped_store);
    const Site *site = insn->detail;
    if (!op_is_access(insn->op)) return NULL;
    if (site->space == PTX_SHARED) return SIMD_NAME(fast_shared)(insn);
    if (insn->op == OP_ATOMIC) return SIMD_NAME(fast_atomic)(insn);
    if (site->semantics || site->role == ROLE_SEED) return NULL;
    if (site->space == PTX_LOCAL) return local[insn->op == OP_STORE][lowest_bit(site->size)];
    if (insn->op == OP_LOAD) return adjacent_loads[lowest_bit(site->size)];
    return site->size == 4 ? adjacent_store_4 : shaped_stores[lowest_bit(site->size)];
}
