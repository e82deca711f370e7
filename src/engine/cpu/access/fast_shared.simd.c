// Loads, stores and the commonest atomics whose lanes all lie in one shared variable.
#include "engine/cpu/access/fast_access.h"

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

ALWAYS_INLINE bool shared_is_defined(SharedMemory *shared, const SharedWindow *window, u32 tag,
                                     const LaneAddresses *where, u32 size) {
    const u8 *undefined = shared->undefined + window->offset;
    if (!undefined[shared->clean[tag]] &&
        lane_addresses_below(where, limit_for(advance_clean(shared, window, tag), size), size))
        return true;
    _Alignas(64) Slot shadow[MOST_ACCESS_WORDS];
    u32 *slots[] = {shadow[0], shadow[1], shadow[2], shadow[3]}, lanes = 0;
    if (where->lanes != ALL_LANES)
        FOR_WORDS (i, size) memset(shadow[i], 0, sizeof(Slot));
    lanes_fetch(undefined, window->size + SLOT_BYTES, where, size, slots);
    FOR_WORDS (i, size) lanes |= lanes_unlike(shadow[i], 0);
    return !lanes;
}

// Gives the results of a load their taints. False if some word was never written, and has no
// origin.
ALWAYS_INLINE bool taint_from_shared(Warp *warp, const Insn *insn, const SharedWindow *window,
                                     const LaneAddresses *where, u32 size) {
    const SharedMemory *shared = &warp->block->shared;
    _Alignas(64) Slot bits[MOST_ACCESS_WORDS], origins[MOST_ACCESS_WORDS];
    u32 lanes[MOST_ACCESS_WORDS], readable = window->size + SLOT_BYTES;
    if (size < 4 || !shared->has_origins) return false;
    FOR_WORDS (i, size) memset(bits[i], 0, sizeof(Slot)), memset(origins[i], 0, sizeof(Slot));
    lanes_fetch(shared->undefined + window->offset, readable, where, size,
                (u32 *[]){bits[0], bits[1], bits[2], bits[3]});
    lanes_fetch((const u8 *)shared->origins + window->offset, readable, where, size,
                (u32 *[]){origins[0], origins[1], origins[2], origins[3]});
    FOR_WORDS (i, size)
        if ((lanes[i] = lanes_unlike(bits[i], 0)) & ~lanes_unlike(origins[i], 0)) return false;
    FOR_WORDS (i, size) {
        Taint taint;
        taint.lanes = lanes[i];
        memcpy(taint.bits, bits[i], sizeof(Slot));
        memcpy(taint.origins, origins[i], sizeof(Slot));
        taint_put(warp, insn->arg[i], &taint);
    }
    warp->lanes.reach = 0; // the next instruction must see the taint
    return true;
}

// False if the access must be checked. `flags` are a RaceAccess's.
ALWAYS_INLINE bool log_shared(Warp *warp, const Site *site, u32 tag, Action action, u32 flags,
                              u32 size, Shape shape, u32 first, const Words *offsets) {
    SharedRaces *races = &warp->block->shared.races;
    u32 lanes = warp->lanes.active;
    if (action == ACTION_STORE) flags |= ACCESS_WRITES;
    Logged *logged =
        action >= ACTION_ADD
            ? shared_races_log_update(races, tag)
            : shared_races_log(races, tag, claim_of(warp->order, lanes, shape, first, size, flags));
    if (!logged) return false;
    *logged = (Logged){warp->order,
                       warp->context->first_site + site->index,
                       warp->block->order.clock,
                       lanes,
                       warp->run->windows[tag].offset,
                       (u8)tag,
                       (u8)flags,
                       (u8)size,
                       (u8)shape,
                       first,
                       action == ACTION_FETCH_ADD};
    u32 *kept = races->offsets[races->logged - 1];
    if (shape == SHAPE_ANY)
        FOR_CHUNKS (c) chunk_set(kept, c, offsets[c]);
    return true;
}

// False if it needs the whole check.
ALWAYS_INLINE bool store_shared_line(Warp *warp, const Site *site, const LaneAddresses *where,
                                     u32 size, u32 tag) {
    SharedRaces *races = &warp->block->shared.races;
    u32 offset = warp->run->windows[tag].offset + where->first;
    if (size != 4 || where->shape != SHAPE_LINEAR || where->lanes != ALL_LANES ||
        offset % LINE_BYTES || !(races->exact >> tag & 1) || races->lasting)
        return false;
    Line *line = full_line_begin(&races->shadow, offset, warp->order,
                                 warp->context->first_site + site->index, ACCESS_WRITES);
    if (line) full_line_end(&races->shadow, line);
    return line;
}

ALWAYS_INLINE u64 hash_read(const Site *site, const LaneAddresses *where, const u32 *values) {
    Words sums = {0};
    FOR_CHUNKS (c) {
        Words own = (chunk_get(values, c) * 0x9e3779b1U + chunk_get(where->offsets, c)) *
                    (chunk_lane_numbers(c) * 2 + 0x85ebca6bU);
        sums += chunk_select(where->lanes, c, own ^ own >> 15, (Words){0});
    }
    u32 sum = 0;
    for (u32 i = 0; i < CHUNK_LANES; i++) sum += sums[i];
    return (u64)site->number << 32 | sum;
}

ALWAYS_INLINE const Insn *access_shared(Warp *warp, const Insn *insn, const u32 *addresses,
                                        u32 bias, Action action, u32 size, u32 flags) {
    static const Slot zeros;
    const Site *site = insn->detail;
    SharedMemory *shared = &warp->block->shared;
    u32 lanes = warp->lanes.active, shift = bias + (u32)site->offset;
    u32 first = addresses[lowest_bit(lanes)] + shift;
    u32 tag = first >> SHARED_OFFSET_BITS & (SHARED_TAG_COUNT - 1);
    const SharedWindow *window = &warp->run->windows[tag];
    LaneAddresses where;
    if (UNLIKELY(!lane_addresses_of(&where, addresses, window->low - shift, lanes, size) ||
                 first % size))
        return run_access(&warp->lanes, insn);
    if (!lane_addresses_below(&where, limit_for(MIN(shared->clean[tag], window->size), size),
                              size)) {
        if (UNLIKELY(!lane_addresses_below(&where, limit_for(window->size, size), size)))
            return run_access(&warp->lanes, insn);
        if (action == ACTION_STORE)
            lanes_deposit(shared->undefined + window->offset, where.offsets, where.shape, lanes,
                          size, (const u32 *const[]){zeros, zeros, zeros, zeros});
        else if (!shared_is_defined(shared, window, tag, &where, size) &&
                 (action != ACTION_LOAD || !taint_from_shared(warp, insn, window, &where, size)))
            return run_access(&warp->lanes, insn);
    }
    u8 *data = shared->data + window->offset;
    u32 *slots[MOST_ACCESS_WORDS];
    data_slots(warp, insn, action, size, slots);
    if ((action == ACTION_STORE ? warp->run->races : !shared->calm) &&
        !log_shared(warp, site, tag, action, flags, size, where.shape, where.first,
                    (const Words *)where.offsets) &&
        (action != ACTION_STORE || flags || !store_shared_line(warp, site, &where, size, tag))) {
        RaceAccess access = race_access(warp, site, &where, action, size, flags, data, slots);
        access.base = window->offset;
        access.object = (RaceObject){NULL, window->name, window->offset, window->size};
        shared_races_check(&shared->races, tag, &access);
    } else if (action == ACTION_STORE) {
        lanes_deposit(data, where.offsets, where.shape, lanes, size, (const u32 *const *)slots);
    }
    if (action == ACTION_LOAD) lanes_fetch(data, window->size + SLOT_BYTES, &where, size, slots);
    if (action == ACTION_LOAD && flags) warp_poll(warp, hash_read(site, &where, slots[0]));
    if (action == ACTION_ADD && lanes == ALL_LANES) {
#pragma GCC unroll 32
        FOR_ALL_LANES (lane) *(u32 *)(data + where.offsets[lane]) += slots[0][lane];
    } else if (action == ACTION_ADD) {
        FOR_EACH_LANE (lane, lanes) *(u32 *)(data + where.offsets[lane]) += slots[0][lane];
    } else if (action == ACTION_FETCH_ADD) {
        u32 *old = lanes_result(&warp->lanes, insn->arg[0]);
        FOR_EACH_LANE (lane, lanes) {
            u32 *word = (u32 *)(data + where.offsets[lane]), before = *word;
            *word = before + slots[0][lane];
            old[lane] = before;
        }
        warp_poll(warp, hash_read(site, &where, old));
    }
    return lanes_go(&warp->lanes, insn + 1);
}

// The commonest case, kept free of calls: adjacent words, or for a load one word, that lie in the
// variable's leading defined bytes or just carry those on.
ALWAYS_INLINE const Insn *access_words(Warp *warp, const Insn *insn, const u32 *addresses,
                                       Action action, SharedAccess *otherwise) {
    const Site *site = insn->detail;
    SharedMemory *shared = &warp->block->shared;
    u32 lanes = warp->lanes.active, leader = lowest_bit(lanes), address = addresses[leader];
    u32 tag = (address + (u32)site->offset) >> SHARED_OFFSET_BITS & (SHARED_TAG_COUNT - 1);
    const SharedWindow *window = &warp->run->windows[tag];
    u32 first = address + (u32)site->offset - window->low, straight = 0;
    FOR_CHUNKS (c)
        straight |= chunk_equal(chunk_get(addresses, c),
                                chunk_lane_numbers(c) * 4 + (address - leader * 4), c);
    Shape shape = lanes & ~straight ? SHAPE_UNIFORM : SHAPE_LINEAR;
    u64 end = (u64)first + 4 + (shape == SHAPE_LINEAR ? (highest_bit(lanes) - leader) * 4 : 0);
    bool defined = end <= shared->clean[tag];
    if (UNLIKELY(end > window->size || (first | window->low) % 4) ||
        (shape == SHAPE_UNIFORM &&
         (action == ACTION_STORE || lanes_unlike(addresses, address) & lanes)) ||
        (!defined && (action == ACTION_LOAD || lanes != ALL_LANES)) ||
        ((action == ACTION_STORE ? warp->run->races : !shared->calm) &&
         !log_shared(warp, site, tag, action, 0, 4, shape, first, NULL)))
        return otherwise(warp, insn, addresses, 0);
    // The idle lanes' places exist too: reserved bytes come before the variables, and slack after.
    u8 *data = shared->data + window->offset + first, *row = data - leader * 4;
    if (action == ACTION_STORE) {
        const u32 *values = lanes_source(&warp->lanes, insn->arg[2]);
        FOR_CHUNKS (c) chunk_put(row, c, lanes, chunk_get(values, c));
        if (!defined) {
            FOR_CHUNKS (c) chunk_set(shared->undefined + window->offset + first, c, splat(0));
            if (first <= shared->clean[tag]) shared->clean[tag] = (u32)end;
        }
    } else {
        u32 *result = lanes_result(&warp->lanes, insn->arg[0]);
        FOR_CHUNKS (c)
            chunk_put(result, c, lanes,
                      shape == SHAPE_LINEAR ? chunk_get(row, c) : splat(word_at(data, 4)));
    }
    return lanes_go(&warp->lanes, insn + 1);
}

// The variable's bytes, if a whole warp's elements are all aligned and among its leading defined
// ones. Else NULL.
ALWAYS_INLINE u8 *find_defined(const Warp *warp, const Site *site, const u32 *addresses, u32 size,
                               Words *offsets) {
    const SharedMemory *shared = &warp->block->shared;
    u32 tag = (addresses[0] + (u32)site->offset) >> SHARED_OFFSET_BITS & (SHARED_TAG_COUNT - 1);
    const SharedWindow *window = &warp->run->windows[tag];
    u32 last = MIN(shared->clean[tag], window->size) - size;
    Words most = {0}, bits = splat(window->low);
    FOR_CHUNKS (c) {
        offsets[c] = chunk_get(addresses, c) + ((u32)site->offset - window->low);
        most = max_unsigned(most, offsets[c]);
        bits |= offsets[c];
    }
    Words beyond = most | last | (last - most);
    return chunk_is_zero(beyond >> 31 | (bits & (size - 1))) ? shared->data + window->offset : NULL;
}

// A whole warp's load, where no race is possible.
ALWAYS_INLINE const Insn *load_calmly(Warp *warp, const Insn *insn, const u32 *addresses, u32 size,
                                      SharedAccess *otherwise) {
    Words offsets[CHUNKS], apart = {0};
    const u8 *data = find_defined(warp, insn->detail, addresses, size, offsets);
    if (UNLIKELY(!data)) return otherwise(warp, insn, addresses, 0);
    u32 *slots[MOST_ACCESS_WORDS], first = offsets[0][0];
    data_slots(warp, insn, ACTION_LOAD, size, slots);
    FOR_CHUNKS (c) apart |= offsets[c] ^ first;
    if (chunk_is_zero(apart)) {
        FOR_WORDS (i, size)
            FOR_CHUNKS (c) chunk_set(slots[i], c, splat(word_at(data + first + i * 4, size)));
    } else if (size != 4 || !fetch_near(data, offsets, first, ALL_LANES, slots[0])) {
        fetch_chunks(data + first - addresses[0], addresses, ALL_LANES, size, slots);
    }
    return lanes_go(&warp->lanes, insn + 1);
}

#define DEFINE_HANDLERS(name, action, size)                                                        \
    static __attribute__((noinline))                                                               \
    const Insn *biased_##name(Warp *warp, const Insn *insn, const u32 *low, u32 bias) {            \
        return access_shared(warp, insn, low, bias, action, size, 0);                              \
    }                                                                                              \
    static __attribute__((noinline))                                                               \
    const Insn *logged_##name(Warp *warp, const Insn *insn, const u32 *addresses) {                \
        if (size == 4) return access_words(warp, insn, addresses, action, biased_##name);          \
        return biased_##name(warp, insn, addresses, 0);                                            \
    }                                                                                              \
    static const Insn *shared_##name(Lanes *lanes, const Insn *insn) {                             \
        Warp *warp = warp_of(lanes);                                                               \
        const u32 *addresses = lanes_source(lanes, *address_of(insn, action, size));               \
        if (action == ACTION_LOAD && lanes->active == ALL_LANES && warp->block->shared.calm)       \
            return load_calmly(warp, insn, addresses, size, biased_##name);                        \
        return logged_##name(warp, insn, addresses);                                               \
    }

#define DEFINE_SIZE(size)                                                                          \
    DEFINE_HANDLERS(load_##size, ACTION_LOAD, size)                                                \
    DEFINE_HANDLERS(store_##size, ACTION_STORE, size)
DEFINE_SIZE(1)
DEFINE_SIZE(2)
DEFINE_SIZE(4)
DEFINE_SIZE(8)
DEFINE_SIZE(16)

// A word that may be a flag, while no flag of the block carries anything.
ALWAYS_INLINE const Insn *access_strong(Lanes *lanes, const Insn *insn, Action action, u32 flags) {
    Warp *warp = warp_of(lanes);
    if (warp->run->cluster_size > 1 || warp_order_has_released(warp->order) ||
        warp->block->order.flags.count)
        return run_access(lanes, insn);
    return access_shared(warp, insn, lanes_source(lanes, insn->arg[action != ACTION_STORE]), 0,
                         action, 4, flags);
}

static const Insn *volatile_load(Lanes *lanes, const Insn *insn) {
    return access_strong(lanes, insn, ACTION_LOAD, volatile_flags(insn->detail));
}
static const Insn *volatile_store(Lanes *lanes, const Insn *insn) {
    return access_strong(lanes, insn, ACTION_STORE, volatile_flags(insn->detail));
}
static const Insn *shared_fetch_add(Lanes *lanes, const Insn *insn) {
    return access_strong(lanes, insn, ACTION_FETCH_ADD, ATOMIC_UPDATE);
}

static __attribute__((noinline)) const Insn *logged_add(Warp *warp, const Insn *insn,
                                                        const u32 *addresses) {
    return access_shared(warp, insn, addresses, 0, ACTION_ADD, 4, ATOMIC_UPDATE);
}

// After a fence, even this atomic publishes something.
static const Insn *shared_add(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    if (warp->run->cluster_size > 1 || warp_order_has_released(warp->order))
        return run_access(lanes, insn);
    Words offsets[CHUNKS];
    const u32 *addresses = lanes_source(lanes, insn->arg[0]);
    u8 *data = lanes->active == ALL_LANES && warp->block->shared.calm
                   ? find_defined(warp, insn->detail, addresses, 4, offsets)
                   : NULL;
    if (!data) return logged_add(warp, insn, addresses);
    const u32 *values = lanes_source(lanes, insn->arg[2]);
    u8 *by_address = data + offsets[0][0] - addresses[0];
#pragma GCC unroll 32
    FOR_ALL_LANES (lane) *(u32 *)(by_address + addresses[lane]) += values[lane];
    return lanes_go(lanes, insn + 1);
}

SharedAccess *const SIMD_NAME(shared_accesses)[2][5] = {BY_SIZE(biased_load),
                                                        BY_SIZE(biased_store)};

Handler SIMD_NAME(fast_shared)(const Insn *insn) {
    static const Handler plain[2][5] = {BY_SIZE(shared_load), BY_SIZE(shared_store)};
    const Site *site = insn->detail;
    if (insn->op == OP_ATOMIC) {
        bool adds =
            site->combine == COMBINE_ADD && (site->type == PTX_U32 || site->type == PTX_S32);
        if (!adds || site->semantics != SEMANTICS_RELAXED) return NULL;
        return insn->result_count ? shared_fetch_add : shared_add;
    }
    if (site->semantics == SEMANTICS_VOLATILE && site->size == 4)
        return insn->op == OP_LOAD ? volatile_load : volatile_store;
    if (site->semantics || site->role == ROLE_SEED) return NULL;
    return plain[insn->op == OP_STORE][lowest_bit(site->size)];
}

bool SIMD_NAME(loads_shared_words)(const Insn *insn) { return insn->run == shared_load_4; }
