// Plain loads and stores, and the commonest shared atomics, whose lanes all lie in one object.
#include "cpu/quick.h"
#include "cpu/spread.h"
#include "cpu/transfer.h"
#include "cpu/warp.h"
#include "cpu/window.h"
#include "race/whole.h"

typedef enum Action { ACTION_LOAD, ACTION_STORE, ACTION_ADD } Action;

// The slots that an access fills, or takes its words from.
ALWAYS_INLINE void data_slots(const Warp *warp, const Insn *insn, Action action, u32 size,
                              u32 **slots) {
    FOR_WORDS (i, size)
        slots[i] = action == ACTION_LOAD ? lanes_result(&warp->lanes, insn->arg[i])
                                         : lanes_source(&warp->lanes, insn->arg[2 + i]);
}

#define DEFINE_PERFORM(size)                                                                       \
    static void perform_##size(const RaceAccess *access, u32 lanes) {                              \
        spread_deposit((u8 *)access->data, access->offsets, access->shape, lanes, size,            \
                       access->values);                                                            \
    }
DEFINE_PERFORM(1)
DEFINE_PERFORM(2)
DEFINE_PERFORM(4)
DEFINE_PERFORM(8)
DEFINE_PERFORM(16)

enum {
    STRONG_FLAGS = ACCESS_STRONG | LEVEL_DEVICE << ACCESS_LEVEL_SHIFT,
    ATOMIC_FLAGS = STRONG_FLAGS | ACCESS_WRITES,
    VOLATILE_FLAGS = STRONG_FLAGS | ACCESS_VOLATILE
};

ALWAYS_INLINE RaceAccess race_access(const Warp *warp, const Site *site, const Spread *spread,
                                     Action action, u32 size, u32 flags, u8 *data,
                                     u32 *const *slots) {
    RaceAccess access = {.actor = warp->actor,
                         .site = warp->context->first_site + site->index,
                         .flags = flags,
                         .lanes = spread->lanes,
                         .size = size,
                         .element_size = site->element_size,
                         .shape = spread->shape,
                         .offsets = spread->offsets};
    if (action != ACTION_STORE) return access;
    access.flags |= ACCESS_WRITES;
    access.data = data;
    access.values = (const u32 *const *)slots;
    access.perform = size == 1   ? perform_1
                     : size == 2 ? perform_2
                     : size == 4 ? perform_4
                     : size == 8 ? perform_8
                                 : perform_16;
    return access;
}

// Moves the variable's mark of leading defined bytes as far as it will go.
static u32 advance_clean(SharedMemory *shared, const SharedWindow *window, u32 tag) {
    const u8 *undefined = shared->undefined + window->offset;
    u32 at = shared->clean[tag];
    while (at + SLOT_BYTES <= window->size && !lanes_unlike((const u32 *)(undefined + at), 0))
        at += SLOT_BYTES;
    while (at + 4 <= window->size && !word_at(undefined + at, 4)) at += 4;
    while (at < window->size && !undefined[at]) at++;
    return shared->clean[tag] = at;
}

ALWAYS_INLINE u32 limit_for(u32 bytes, u32 size) { return bytes < size ? 0 : bytes - size + 1; }

ALWAYS_INLINE bool shared_is_defined(SharedMemory *shared, const SharedWindow *window, u32 tag,
                                     const Spread *spread, u32 size) {
    const u8 *undefined = shared->undefined + window->offset;
    if (!undefined[shared->clean[tag]] &&
        spread_below(spread, limit_for(advance_clean(shared, window, tag), size), size))
        return true;
    _Alignas(64) Slot shadow[MOST_ACCESS_WORDS];
    u32 *slots[] = {shadow[0], shadow[1], shadow[2], shadow[3]}, lanes = 0;
    if (spread->lanes != ALL_LANES)
        FOR_WORDS (i, size) memset(shadow[i], 0, sizeof(Slot));
    spread_fetch(undefined, window->size + SLOT_BYTES, spread, size, slots);
    FOR_WORDS (i, size) lanes |= lanes_unlike(shadow[i], 0);
    return !lanes;
}

ALWAYS_INLINE bool log_shared(Warp *warp, const Site *site, const Spread *spread, Action action,
                              u32 size, u32 flags, u32 tag) {
    SharedRaces *races = &warp->block->shared.races;
    Logged *logged = shared_races_log(races, tag, action == ACTION_ADD);
    if (!logged) return false;
    *logged = (Logged){warp->actor,
                       warp->context->first_site + site->index,
                       warp->block->team.clock,
                       spread->lanes,
                       warp->run->windows[tag].offset,
                       (u8)tag,
                       (u8)flags,
                       (u8)size,
                       (u8)spread->shape,
                       spread->first,
                       false};
    if (spread->shape == SHAPE_ANY)
        FOR_CHUNKS (c)
            chunk_set(races->offsets[races->logged - 1], c, chunk_get(spread->offsets, c));
    return true;
}

// False if it needs the whole check.
ALWAYS_INLINE bool store_shared_line(Warp *warp, const Site *site, const Spread *spread, u32 size,
                                     u32 tag) {
    SharedRaces *races = &warp->block->shared.races;
    u32 offset = warp->run->windows[tag].offset + spread->first;
    if (size != 4 || spread->shape != SHAPE_LINEAR || spread->lanes != ALL_LANES ||
        offset % LINE_BYTES)
        return false;
    shared_races_make_exact(races, tag);
    Line *line = whole_line_begin(&races->shadow, offset, warp->actor,
                                  warp->context->first_site + site->index, true);
    if (line) whole_line_end(&races->shadow, line);
    return line;
}

ALWAYS_INLINE u64 hash_read(const Site *site, const Spread *spread, const u32 *values) {
    Words sums = {0};
    FOR_CHUNKS (c) {
        Words own = (chunk_get(values, c) * 0x9e3779b1U + chunk_get(spread->offsets, c)) *
                    (chunk_lane_numbers(c) * 2 + 0x85ebca6bU);
        sums += chunk_select(spread->lanes, c, own ^ own >> 15, (Words){0});
    }
    u32 sum = 0;
    for (u32 i = 0; i < CHUNK_LANES; i++) sum += sums[i];
    return (u64)site->number << 32 | sum;
}

// `bias` turns the low word of the operand into a shared address.
ALWAYS_INLINE const Insn *access_shared(Warp *warp, const Insn *insn, const u32 *addresses,
                                        u32 bias, Action action, u32 size, u32 flags) {
    static const Slot zeros;
    const Site *site = insn->detail;
    SharedMemory *shared = &warp->block->shared;
    u32 lanes = warp->lanes.active, shift = bias + (u32)site->offset;
    u32 first = addresses[lowest_bit(lanes)] + shift;
    u32 tag = first >> SHARED_OFFSET_BITS & (SHARED_TAG_COUNT - 1);
    const SharedWindow *window = &warp->run->windows[tag];
    Spread spread;
    if (UNLIKELY(!spread_of(&spread, addresses, window->low - shift, lanes, size) || first % size))
        return run_access(&warp->lanes, insn);
    if (!spread_below(&spread, limit_for(MIN(shared->clean[tag], window->size), size), size)) {
        if (UNLIKELY(!spread_below(&spread, limit_for(window->size, size), size)))
            return run_access(&warp->lanes, insn);
        if (action == ACTION_STORE)
            spread_deposit(shared->undefined + window->offset, spread.offsets, spread.shape, lanes,
                           size, (const u32 *const[]){zeros, zeros, zeros, zeros});
        else if (!shared_is_defined(shared, window, tag, &spread, size))
            return run_access(&warp->lanes, insn);
    }
    u8 *data = shared->data + window->offset;
    u32 *slots[MOST_ACCESS_WORDS];
    data_slots(warp, insn, action, size, slots);
    if (warp->run->races &&
        (action == ACTION_STORE ? flags || !store_shared_line(warp, site, &spread, size, tag)
                                : !log_shared(warp, site, &spread, action, size, flags, tag))) {
        RaceAccess access = race_access(warp, site, &spread, action, size, flags, data, slots);
        access.base = window->offset;
        access.object = (RaceObject){NULL, window->name, window->offset, window->size};
        shared_races_check(&shared->races, tag, &access);
    } else if (action == ACTION_STORE) {
        spread_deposit(data, spread.offsets, spread.shape, lanes, size, (const u32 *const *)slots);
    }
    if (action == ACTION_LOAD) spread_fetch(data, window->size + SLOT_BYTES, &spread, size, slots);
    if (action == ACTION_LOAD && flags) warp_poll(warp, hash_read(site, &spread, slots[0]));
    if (action == ACTION_ADD && lanes == ALL_LANES) {
#pragma GCC unroll 32
        FOR_ALL_LANES (lane) *(u32 *)(data + spread.offsets[lane]) += slots[0][lane];
    } else if (action == ACTION_ADD) {
        FOR_EACH_LANE (lane, lanes) *(u32 *)(data + spread.offsets[lane]) += slots[0][lane];
    }
    return insn + 1;
}

ALWAYS_INLINE const Insn *access_local(Warp *warp, const Insn *insn, const u32 *addresses, u32 name,
                                       Action action, u32 size) {
    const Site *site = insn->detail;
    const Context *owner = context_of_object(warp->context, name);
    if (size < 4 || !owner) return run_access(&warp->lanes, insn);
    LocalObject object = owner->code->objects[name - owner->first_object];
    Stack *stack = &warp->stack;
    Spread spread;
    u32 lanes = warp->lanes.active, low = WINDOW_MIDDLE + object.offset - (u32)site->offset;
    if (!spread_of(&spread, addresses, low, lanes, size) || (spread.first + object.offset) % size ||
        !spread_below(&spread, limit_for(object.size, size), size))
        return run_access(&warp->lanes, insn);
    bool together = spread.shape == SHAPE_UNIFORM;
    u32 base = owner->base + owner->code->register_slots, *slots[MOST_ACCESS_WORDS], unsure = 0;
    data_slots(warp, insn, action, size, slots);
    FOR_EACH_LANE (lane, action == ACTION_STORE ? 0 : together ? lanes & -lanes : lanes) {
        u32 slot = base + (object.offset + spread.offsets[lane]) / 4;
        FOR_WORDS (i, size)
            unsure |= (stack->predicates[slot + i] | stack->spoiled[slot + i]) &
                      (together ? lanes : 1U << lane);
    }
    if (unsure) return run_access(&warp->lanes, insn);
    FOR_EACH_LANE (lane, together ? lanes & -lanes : lanes) {
        u32 slot = base + (object.offset + spread.offsets[lane]) / 4;
        u32 moved = together ? lanes : 1U << lane;
        FOR_WORDS (i, size) {
            u32 *to = action == ACTION_LOAD ? slots[i] : stack->slots[slot + i];
            const u32 *from = action == ACTION_LOAD ? stack->slots[slot + i] : slots[i];
            if (together)
                FOR_CHUNKS (c) chunk_put(to, c, lanes, chunk_get(from, c));
            else
                to[lane] = from[lane];
            if (action == ACTION_LOAD) continue;
            stack->predicates[slot + i] &= ~moved;
            stack->spoiled[slot + i] &= ~moved;
        }
    }
    return insn + 1;
}

static inline bool line_is_defined(const Allocation *allocation, u64 offset) {
    return __atomic_load_n(&allocation->line_defined[offset / LINE_BYTES], __ATOMIC_ACQUIRE) ==
           LINE_DEFINED;
}

static inline bool range_is_defined(const Allocation *allocation, u64 begin, u64 end) {
    if (end - begin <= LINE_BYTES && line_is_defined(allocation, begin) &&
        line_is_defined(allocation, end - 1))
        return true;
    return defined_next_gap(allocation, begin, end).begin == end;
}

ALWAYS_INLINE bool is_one_range(const Spread *spread) {
    return spread->shape == SHAPE_UNIFORM ||
           (spread->shape == SHAPE_LINEAR && is_one_run(spread->lanes));
}

// Tests that the lanes' bytes are defined, or with `define` makes them so.
static bool global_defined(const SiteState *state, const Spread *spread, u32 size, bool define) {
    Allocation *allocation = state->allocation;
    for (u32 rest = spread->lanes; rest;) {
        u64 begin = spread->offsets[lowest_bit(rest)], end = begin;
        if (is_one_range(spread)) {
            end = spread_last(spread, size) + size;
            rest = 0;
        }
        for (; rest && spread->offsets[lowest_bit(rest)] == end; rest &= rest - 1) end += size;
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

static void touch_scattered(Warp *warp, SiteState *state, const Spread *spread, u32 size) {
    FOR_EACH_LANE (lane, spread->lanes) {
        u32 at = spread->offsets[lane];
        if (state->exact) window_touch_exactly(warp, state, at, at + size);
        state->first = MIN(state->first, at);
        state->end = MAX(state->end, at + size);
    }
}

ALWAYS_INLINE void touch(Warp *warp, SiteState *state, const Spread *spread, u32 size) {
    if (is_one_range(spread) || (spread->shape == SHAPE_LINEAR && !state->exact)) {
        u32 end = spread_last(spread, size) + size;
        if (state->exact) window_touch_exactly(warp, state, spread->first, end);
        state->first = MIN(state->first, spread->first);
        state->end = MAX(state->end, end);
        return;
    }
    u32 outside =
        lanes_from(spread->offsets, state->end) | ~lanes_from(spread->offsets, state->first);
    if (!(outside &= spread->lanes)) return;
    Spread rest = *spread;
    if (!state->exact) rest.lanes = outside;
    touch_scattered(warp, state, &rest, size);
}

ALWAYS_INLINE const Insn *access_global(Warp *warp, const Insn *insn, SiteState *state,
                                        const u32 *addresses, Action action, u32 size) {
    const Site *site = insn->detail;
    const Run *run = warp->run;
    Allocation *allocation = state->allocation;
    Spread spread;
    if (UNLIKELY(!spread_of(&spread, addresses, state->low, warp->lanes.active, size) ||
                 spread.first % size || !spread_below(&spread, state->limit, size)))
        return run_access(&warp->lanes, insn);
    if (!__atomic_load_n(&allocation->all_defined, __ATOMIC_RELAXED) &&
        (action == ACTION_LOAD ? run->reads_defined : run->tracks_defined) &&
        !global_defined(state, &spread, size, action == ACTION_STORE))
        return run_access(&warp->lanes, insn);
    touch(warp, state, &spread, size);
    u32 *slots[MOST_ACCESS_WORDS];
    data_slots(warp, insn, action, size, slots);
    if (state->races) {
        Shadow shadow = allocation_shadow(warp, allocation);
        RaceAccess access = race_access(warp, site, &spread, action, size, 0, state->data, slots);
        access.object = (RaceObject){allocation, allocation->name, allocation->base % LINE_BYTES,
                                     allocation->size};
        access.base = access.object.start + state->start;
        race_check(&shadow, &access);
    } else if (action == ACTION_STORE) {
        spread_deposit(state->data, spread.offsets, spread.shape, spread.lanes, size,
                       (const u32 *const *)slots);
    }
    if (action == ACTION_LOAD)
        spread_fetch(state->data, state->limit - 1 + size, &spread, size, slots);
    return insn + 1;
}

typedef const Insn *Elsewhere(Warp *warp, const Insn *insn, const u32 *low, u32 high);

ALWAYS_INLINE const Insn *access_generic(Warp *warp, const Insn *insn, Action action, u32 size,
                                         Elsewhere *elsewhere) {
    const Site *site = insn->detail;
    const Operand *address = insn->arg + (action == ACTION_LOAD ? (size + 3) / 4 : 0);
    const u32 *lows = lanes_source(&warp->lanes, address[0]);
    const u32 *highs = lanes_source(&warp->lanes, address[1]);
    u32 leader = lowest_bit(warp->lanes.active), high = highs[leader];
    SiteState *state = &warp->worker->sites[site->number];
    if (UNLIKELY(lanes_unlike(highs, high) & warp->lanes.active))
        return run_access(&warp->lanes, insn);
    if (UNLIKELY(high != state->high || lows[leader] - state->low >= state->limit ||
                 state->context != warp->context)) {
        if (high > WINDOW_NAME_MASK) return elsewhere(warp, insn, lows, high);
        if (!window_open(warp, site, action == ACTION_LOAD ? TOUCH_READ : TOUCH_WRITE,
                         (u64)high << 32 | lows[leader]))
            return run_access(&warp->lanes, insn);
    }
    return access_global(warp, insn, state, lows, action, size);
}

#define DEFINE_HANDLERS(name, action, size)                                                        \
    static __attribute__((noinline))                                                               \
    const Insn *biased_##name(Warp *warp, const Insn *insn, const u32 *low, u32 bias) {            \
        return access_shared(warp, insn, low, bias, action, size, 0);                              \
    }                                                                                              \
    static const Insn *shared_##name(Lanes *lanes, const Insn *insn) {                             \
        Operand low = insn->arg[action == ACTION_LOAD ? (size + 3) / 4 : 0];                       \
        return biased_##name(warp_of(lanes), insn, lanes_source(lanes, low), 0);                   \
    }                                                                                              \
    static __attribute__((noinline))                                                               \
    const Insn *elsewhere_##name(Warp *warp, const Insn *insn, const u32 *low, u32 high) {         \
        if (high == warp->block->cluster->window)                                                  \
            return biased_##name(warp, insn, low, -(u32)WINDOW_MIDDLE);                            \
        if ((high & ~(u32)WINDOW_NAME_MASK) != WINDOW_LOCAL)                                       \
            return run_access(&warp->lanes, insn);                                                 \
        return access_local(warp, insn, low, high & WINDOW_NAME_MASK, action, size);               \
    }                                                                                              \
    static __attribute__((noinline)) const Insn *generic_##name(Lanes *lanes, const Insn *insn) {  \
        return access_generic(warp_of(lanes), insn, action, size, elsewhere_##name);               \
    }

#define DEFINE_SIZE(size)                                                                          \
    DEFINE_HANDLERS(load_##size, ACTION_LOAD, size)                                                \
    DEFINE_HANDLERS(store_##size, ACTION_STORE, size)
DEFINE_SIZE(1)
DEFINE_SIZE(2)
DEFINE_SIZE(4)
DEFINE_SIZE(8)
DEFINE_SIZE(16)

// A volatile word of shared memory, while no flag of the block carries anything.
ALWAYS_INLINE const Insn *access_volatile(Lanes *lanes, const Insn *insn, Action action) {
    Warp *warp = warp_of(lanes);
    if (warp->run->cluster_size > 1 || actor_has_released(warp->actor) ||
        warp->block->team.flags.count)
        return run_access(lanes, insn);
    return access_shared(warp, insn, lanes_source(lanes, insn->arg[action == ACTION_LOAD]), 0,
                         action, 4, VOLATILE_FLAGS);
}

static const Insn *volatile_load(Lanes *lanes, const Insn *insn) {
    return access_volatile(lanes, insn, ACTION_LOAD);
}
static const Insn *volatile_store(Lanes *lanes, const Insn *insn) {
    return access_volatile(lanes, insn, ACTION_STORE);
}

// After a fence, even this atomic publishes something.
static const Insn *shared_add(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    if (warp->run->cluster_size > 1 || actor_has_released(warp->actor))
        return run_access(lanes, insn);
    return access_shared(warp, insn, lanes_source(lanes, insn->arg[0]), 0, ACTION_ADD, 4,
                         ATOMIC_FLAGS);
}

enum { LINES_AHEAD = 6 };

// Whether lane i has the address first + i * step.
ALWAYS_INLINE bool is_stepped(const u32 *addresses, u32 first, u32 step) {
    Words odd = {0};
    FOR_CHUNKS (c) odd |= chunk_get(addresses, c) ^ (chunk_lane_numbers(c) * step + first);
    return !chunk_mask(odd != 0, 0);
}

ALWAYS_INLINE void move_adjacent(Lanes *lanes, const Insn *insn, Action action, u32 size,
                                 u8 *data) {
    if (action == ACTION_STORE) {
        FOR_CHUNKS (c) chunk_set(data, c, chunk_get(lanes_source(lanes, insn->arg[2]), c));
        return;
    }
    FOR_WORDS (i, size)
        FOR_CHUNKS (c)
            chunk_set(lanes_result(lanes, insn->arg[i]), c, chunk_adjacent(data, c, i, size));
}

// A whole warp on adjacent elements that are defined, or that it defines as one line. Stores, and
// loads that may race, are of words.
ALWAYS_INLINE const Insn *access_adjacent(Lanes *lanes, const Insn *insn, Action action, u32 size,
                                          Handler otherwise) {
    Warp *warp = warp_of(lanes);
    const Site *site = insn->detail;
    SiteState *state = &warp->worker->sites[site->number];
    const Operand *address = insn->arg + (action == ACTION_LOAD ? (size + 3) / 4 : 0);
    const u32 *lows = lanes_source(lanes, address[0]);
    u32 at = lows[0] - state->low, bytes = WARP_SIZE * size;
    if (UNLIKELY(lanes->active != ALL_LANES || (u64)at + bytes - size >= state->limit ||
                 at % size || state->context != warp->context || !is_stepped(lows, lows[0], size) ||
                 !is_stepped(lanes_source(lanes, address[1]), state->high, 0) ||
                 (state->exact && (at > state->end || at + bytes < state->first))))
        return otherwise(lanes, insn);
    Allocation *allocation = state->allocation;
    u64 offset = state->start + at;
    bool one_line = size == 4 && !((allocation->base | offset) % LINE_BYTES);
    bool defined = __atomic_load_n(&allocation->all_defined, __ATOMIC_RELAXED) ||
                   (size <= 4 && line_is_defined(allocation, offset) &&
                    line_is_defined(allocation, offset + bytes - 1));
    if (UNLIKELY((!defined && (action == ACTION_LOAD || !one_line)) || (state->races && !one_line)))
        return otherwise(lanes, insn);
    // A warp soon after this one is likely to want what lies a little further on.
    for (u32 i = 0; i < bytes; i += 64)
        __builtin_prefetch(state->data + at + LINES_AHEAD * LINE_BYTES + i);
    Shadow shadow;
    Line *line = NULL;
    if (state->races) {
        shadow = allocation_shadow(warp, allocation);
        __builtin_prefetch((Line *)shadow.lines + offset / LINE_BYTES + LINES_AHEAD);
        line = whole_line_begin(&shadow, offset, warp->actor,
                                warp->context->first_site + site->index, action == ACTION_STORE);
        if (!line) return otherwise(lanes, insn);
    }
    if (!defined)
        __atomic_store_n(&allocation->line_defined[offset / LINE_BYTES], LINE_DEFINED,
                         __ATOMIC_RELEASE);
    move_adjacent(lanes, insn, action, size, state->data + at);
    if (line) whole_line_end(&shadow, line);
    state->first = MIN(state->first, at);
    state->end = MAX(state->end, at + bytes);
    return insn + 1;
}

#define DEFINE_ADJACENT(name, action, size)                                                        \
    static const Insn *adjacent_##name(Lanes *lanes, const Insn *insn) {                           \
        return access_adjacent(lanes, insn, action, size, generic_##name);                         \
    }
DEFINE_ADJACENT(load_1, ACTION_LOAD, 1)
DEFINE_ADJACENT(load_2, ACTION_LOAD, 2)
DEFINE_ADJACENT(load_4, ACTION_LOAD, 4)
DEFINE_ADJACENT(load_8, ACTION_LOAD, 8)
DEFINE_ADJACENT(load_16, ACTION_LOAD, 16)
DEFINE_ADJACENT(store_4, ACTION_STORE, 4)

#define BY_SIZE(name)                                                                              \
    { name##_1, name##_2, name##_4, name##_8, name##_16 }

Handler SIMD_NAME(quick_access)(const Insn *insn) {
    static const Handler table[2][2][5] = {{BY_SIZE(generic_load), BY_SIZE(generic_store)},
                                           {BY_SIZE(shared_load), BY_SIZE(shared_store)}};
    const Site *site = insn->detail;
    if (insn->op == OP_ATOMIC && site->space == PTX_SHARED && site->combine == COMBINE_ADD &&
        (site->type == PTX_U32 || site->type == PTX_S32) && !insn->result_count &&
        site->semantics == SEMANTICS_RELAXED)
        return shared_add;
    if (insn->op != OP_LOAD && insn->op != OP_STORE) return NULL;
    if (site->semantics == SEMANTICS_VOLATILE && site->space == PTX_SHARED && site->size == 4)
        return insn->op == OP_LOAD ? volatile_load : volatile_store;
    if (site->semantics || site->seeds_cas) return NULL;
    static const Handler adjacent_loads[] = BY_SIZE(adjacent_load);
    bool may_be_global = site->space != PTX_SHARED && site->space != PTX_LOCAL;
    if (may_be_global && insn->op == OP_LOAD) return adjacent_loads[lowest_bit(site->size)];
    if (may_be_global && site->size == 4) return adjacent_store_4;
    return table[site->space == PTX_SHARED][insn->op == OP_STORE][lowest_bit(site->size)];
}
