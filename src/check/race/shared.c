// Empties the shadow at barriers, and replays the log.
#include "check/race/shared.h"

#include <string.h>

enum { SCATTERED_BEFORE_FILTER = 16 };
enum { STAMP_LIMIT = 1 << 20 }; // half a stamp has 19 bits in `seen`

void shared_races_init(SharedRaces *races, u32 bytes) {
    *races = (SharedRaces){.line_count = bytes / LINE_BYTES + 1};
    races->shadow.lines = xalloc_aligned(races->line_count * RACE_BYTES_PER_LINE);
    races->shadow.spills = &races->spills;
    races->arrivals.lines = xalloc(races->line_count);
    races->log = xrealloc(NULL, SHARED_LOG_ENTRIES * sizeof(Logged));
    races->offsets = xrealloc(NULL, SHARED_LOG_ENTRIES * sizeof(*races->offsets));
}

void shared_races_free(SharedRaces *races) {
    spills_free(&races->spills);
    free(races->shadow.lines);
    free(races->arrivals.lines);
    free(races->log);
    free(races->offsets);
    free(races->seen);
}

static void forget(SharedRaces *races, bool exact) {
    if ((races->shadow.stamp += 2) == STAMP_LIMIT) {
        free(races->seen);
        races->seen = NULL;
        memset(races->shadow.lines, 0, races->line_count * RACE_BYTES_PER_LINE);
        races->shadow.stamp = 2;
    }
    spills_reset(&races->spills);
    races->claimed = races->written = races->updated = races->logged = races->scattered = 0;
    races->parted = races->has_folded = 0;
    races->filters = !exact;
    races->exact = exact ? UINT64_MAX : 0;
}

void shared_races_begin(SharedRaces *races, bool lasting, bool plain) {
    races->lasting = lasting;
    forget(races, lasting || plain);
    if (lasting) arrivals_begin(&races->arrivals, races->line_count);
}

static void drop_arrived_reads(SharedRaces *races) {
    if (races->logged) arrivals_forget_reads(&races->arrivals, races->line_count);
    races->logged = 0;
}

void shared_races_barrier(SharedRaces *races, bool plain) {
    if (races->lasting)
        drop_arrived_reads(races);
    else
        forget(races, plain);
}

static const u32 *offsets_of(SharedRaces *races, u32 index) {
    const Logged *logged = &races->log[index];
    u32 *offsets = races->offsets[index];
    if (logged->shape == SHAPE_ANY) return offsets;
    u32 step = logged->shape == SHAPE_LINEAR ? logged->size : 0;
    u32 start = logged->first_offset - lowest_bit(logged->lanes) * step;
    for (u32 lane = 0; lane < 32; lane++) offsets[lane] = start + lane * step;
    return offsets;
}

static void record(SharedRaces *races, const Logged *logged, const u32 *offsets, u32 lanes) {
    RaceAccess access = {.order = logged->order,
                         .site = logged->site,
                         .flags = logged->flags,
                         .lanes = lanes,
                         .size = logged->size,
                         .shape = logged->shape,
                         .exchanges = logged->exchanges,
                         .base = logged->base,
                         .offsets = offsets};
    race_record(&races->shadow, &access, logged->time);
}

void shared_races_replay(SharedRaces *races, u32 group) {
    for (u32 i = 0; i < races->logged; i++)
        if (races->log[i].group == group)
            record(races, &races->log[i], offsets_of(races, i), races->log[i].lanes);
}

// An access has the word of `seen` at its offset divided by its size. From the top of that word:
// the shadow's stamp, 1 for a checked read or 2 for a write, the size, then the time, the warp and
// the lane of the last access on record. In the log, two lanes of a warp stand for all of it at
// that time, and two warps for the whole block, unless something can order some threads and not
// others.
enum {
    SEEN_WARP = 6,
    SEEN_TIME = 12,
    SEEN_SIZE = 38,
    SEEN_CHECKED = 43,
    SEEN_STAMP = 45,
    TWO_LANES = 32,
    TWO_WARPS = 32 << SEEN_WARP
};

static u64 seen_as(SharedRaces *races, const WarpOrder *warp_order, u32 size, u32 time) {
    if (UNLIKELY(!races->seen)) races->seen = xalloc(races->line_count * LINE_BYTES * sizeof(u64));
    return (u64)(races->shadow.stamp / 2) << SEEN_STAMP | (u64)size << SEEN_SIZE |
           (u64)(time & low_bits(SEEN_SIZE - SEEN_TIME)) << SEEN_TIME |
           (u64)(warp_order - warp_order->block->warps) << SEEN_WARP;
}

static u32 lanes_with_news(SharedRaces *races, const Logged *logged, const u32 *offsets) {
    const BlockOrder *block_order = logged->order->block;
    bool volatile_read = logged->flags && !(logged->flags & ACCESS_WRITES);
    if (volatile_read) return logged->lanes; // it cannot stand for a plain one
    u64 now = seen_as(races, logged->order, logged->size, logged->time),
        kind = now >> SEEN_SIZE << SEEN_SIZE;
    u32 shift = lowest_bit(logged->size);
    u64 *seen = races->seen;
    bool pairs = !block_order->detector->near_hand_offs;
    u32 news = 0;
    FOR_EACH_BIT (lane, logged->lanes) {
        u32 place = (logged->base + offsets[lane]) >> shift;
        u64 old = seen[place], next = now | lane;
        if (LIKELY((old == (kind | TWO_WARPS)) | (old == (now | TWO_LANES)) | (old == next)))
            continue;
        if (pairs && (old ^ now) >> SEEN_WARP == 0)
            next = now | TWO_LANES;
        else if (pairs && (old ^ now) >> SEEN_SIZE == 0 && (old ^ now) & 31 << SEEN_WARP)
            next = kind | TWO_WARPS;
        seen[place] = next;
        news |= 1U << lane;
    }
    return news;
}

void shared_races_fold(SharedRaces *races) {
    for (u64 rest = races->written; rest; rest &= rest - 1)
        shared_races_make_exact(races, (u32)__builtin_ctzll(rest));
    for (u32 i = 0; i < races->logged; i++) {
        const Logged *logged = &races->log[i];
        if (races->exact >> logged->group & 1) continue;
        const u32 *offsets = offsets_of(races, i);
        // Of exchanges it is the last that must be on record.
        u32 news = logged->exchanges ? logged->lanes : lanes_with_news(races, logged, offsets);
        if (news) record(races, logged, offsets, news);
    }
    races->logged = 0;
    races->has_folded = true;
}

// Lanes that repeat their own plain access, or read their own write, with no synchronisation since.
// Whatever could race with that would race with the first too.
static u32 repeating_lanes(SharedRaces *races, const RaceAccess *access) {
    u64 base = seen_as(races, access->order, access->size, access->order->block->clock);
    u64 written = base | UINT64_C(2) << SEEN_CHECKED,
        now = access->flags ? written : base | UINT64_C(1) << SEEN_CHECKED;
    u32 shift = lowest_bit(access->size);
    u64 *seen = races->seen;
    u32 repeating = 0;
    FOR_EACH_BIT (lane, access->lanes) {
        u64 *old = &seen[(access->base + access->offsets[lane]) >> shift];
        if (*old == (now | lane) || *old == (written | lane))
            repeating |= 1U << lane;
        else
            *old = now | lane;
    }
    return repeating;
}

static void log_and_perform(SharedRaces *races, u32 group, RaceAccess *access) {
    memcpy(races->offsets[races->logged], access->offsets, sizeof *races->offsets);
    races->log[races->logged++] = (Logged){access->order,
                                           access->site,
                                           access->order->block->clock,
                                           access->lanes,
                                           (u32)access->base,
                                           (u8)group,
                                           (u8)access->flags,
                                           (u8)access->size,
                                           (u8)access->shape,
                                           access->offsets[lowest_bit(access->lanes)],
                                           access->exchanges};
    if (access->perform) access->perform(access, access->lanes);
}

// Logs and makes a plain read of data that has arrived. The log never gets so full as to be folded.
static bool log_if_arrived(SharedRaces *races, u32 group, RaceAccess *access) {
    const Detector *detector = access->order->block->detector;
    if (detector->cluster_size > 1 || detector->plain) return false;
    if ((access->flags & ACCESS_WRITES && arrivals_write(&races->arrivals, access)) ||
        races->logged == SHARED_LOG_ENTRIES - 1) {
        for (u32 i = 0; i < races->logged; i++)
            record(races, &races->log[i], offsets_of(races, i), races->log[i].lanes);
        drop_arrived_reads(races);
    }
    if (access->flags || access->issuer || access->fenced_part ||
        !arrivals_read(&races->arrivals, &races->shadow, access))
        return false;
    log_and_perform(races, group, access);
    return true;
}

// The logged accesses race with nothing, so they need only be added.
static void part_among_warps(SharedRaces *races, u32 group, u32 warp_count) {
    u64 bit = races->parted = UINT64_C(1) << group;
    races->claimed |= bit, races->written |= bit, races->updated |= bit;
    territories_clear(&races->territories, warp_count);
    for (u32 i = 0; i < races->logged; i++) {
        const Logged *logged = &races->log[i];
        if (logged->group != group) continue;
        Inroad inroad = {
            logged->order,
            span_of_lanes(logged->base, offsets_of(races, i), logged->lanes, logged->size),
            logged->flags, logged->time, logged->shape};
        territories_add(&races->territories, &inroad);
    }
}

// Logs and makes an access that stays within its warp's territory.
static bool log_in_territory(SharedRaces *races, u32 group, RaceAccess *access) {
    const BlockOrder *block_order = access->order->block;
    bool lanes_agree = !access->flags || access->flags == ATOMIC_UPDATE ||
                       (access->flags == ACCESS_WRITES && access->shape == SHAPE_LINEAR);
    if (races->exact >> group & 1 || !lanes_agree || block_order->detector->lanes_stay_apart ||
        races->has_folded || races->logged == SHARED_LOG_ENTRIES || access->issuer ||
        access->fenced_part)
        return false;
    if (!races->parted) part_among_warps(races, group, block_order->warp_count);
    if (!(races->parted >> group & 1)) return false;
    Inroad inroad = {access->order,
                     span_of_lanes((u32)access->base, access->offsets, access->lanes, access->size),
                     access->flags, block_order->clock, access->shape};
    if (!territories_allow(&races->territories, &inroad)) return false;
    territories_add(&races->territories, &inroad);
    log_and_perform(races, group, access);
    return true;
}

void shared_races_check(SharedRaces *races, u32 group, RaceAccess *access) {
    if ((races->lasting ? log_if_arrived : log_in_territory)(races, group, access)) return;
    shared_races_make_exact(races, group);
    if (access->shape == SHAPE_ANY && !(access->flags & ~ACCESS_WRITES) && races->filters &&
        ++races->scattered > SCATTERED_BEFORE_FILTER && !access->order->block->raced) {
        u32 repeating = repeating_lanes(races, access);
        if (repeating && access->perform) access->perform(access, repeating);
        access->lanes &= ~repeating;
    }
    race_check(&races->shadow, access);
}
