// A line's lock comes before a log's: nobody who holds the latter waits for the former.
#include "check/race/slices.h"

#include "check/race/scatter.h"

#include <sched.h>
#include <string.h>

enum {
    FEWEST_LANES = 8,
    WIDEST_GAP = 256, // a slice grows to take in an access that lies this near
    FIRST_STEPS = 8,
    MOST_STEPS = 128,
    SLICES_CLASS = SPILL_CLASSES - 1,
    SLICES_BYTES = 128,
};

// Accesses of one site at one time. Each of the lanes made `count`, `step` bytes apart.
typedef struct Steps {
    Imprint imprint;
    u32 lanes, count;
    i32 first, step;
} Steps;

// Lane i has bytes [low, high) from origin + i * stride, so those of two lanes never meet. Other
// host threads only take lanes out; the rest changes under the lock, and only by the warp's own.
typedef struct Slices {
    u32 lock;
    u32 warp, stride;
    u32 lanes;       // whose lines all point here
    u32 first_lanes; // that ever did
    bool read_only;  // every access is by the read-only path; else none is
    u64 object;      // the allocation's serial, or 0
    i64 origin;
    i32 low, high;
    i32 room_low, room_high; // the slices can grow so far with no further line
    Steps *log;
    u32 count, capacity;
    u8 latest[32]; // by site: where in the log to look for its steps
} Slices;

_Static_assert(sizeof(Slices) <= SLICES_BYTES, "it fits its block");
_Static_assert(sizeof(Steps) == sizeof(Entry), "logs and lists share their classes of blocks");

static void lock(const Shadow *shadow, Slices *slices) {
    while (shadow->locked && __atomic_exchange_n(&slices->lock, 1, __ATOMIC_ACQUIRE)) sched_yield();
}

static i64 start_of(const Slices *slices, u32 lane) {
    return slices->origin + (i64)lane * slices->stride;
}

// Gives the comb those of the lanes that are in step with the first two. False if they are few.
static bool find_comb(Comb *comb, const RaceAccess *access, u32 lanes) {
    const u32 *offsets = access->offsets, after = lanes & (lanes - 1), third = after & (after - 1);
    if (!third) return false;
    u32 lane = lowest_bit(lanes), apart = lowest_bit(after) - lane;
    u32 stride = offsets[lane + apart] - offsets[lane];
    if (apart > 1) stride /= apart;
    u32 start = offsets[lane] - lane * stride;
    if (stride <= access->size || stride >= LONGEST_STRIDE ||
        offsets[lane] > UINT32_MAX - 32 * LONGEST_STRIDE ||
        offsets[lowest_bit(third)] != start + lowest_bit(third) * stride)
        return false;
    FourWords expected = (FourWords){0, stride, 2 * stride, 3 * stride} + start,
              bits = {1, 2, 4, 8}, in = {0};
#pragma GCC unroll 8
    for (u32 i = 0; i < 32; i += 4, expected += 4 * stride, bits <<= 4)
        in |= (FourWords)(*(const FourWords *)(offsets + i) == expected) & bits;
    lanes &= any_of_four(in);
    *comb = (Comb){.order = access->order,
                   .allocation = access->object.allocation,
                   .site = access->site,
                   .flags = access->flags,
                   .size = access->size,
                   .lanes = lanes,
                   .stride = stride,
                   .origin = (i64)(access->base + offsets[lane]) - (i64)lane * stride,
                   .end = access->object.start + access->object.size};
    return lanes == UINT32_MAX || count_bits(lanes) >= FEWEST_LANES;
}

static u64 object_of(const Comb *comb) { return comb->allocation ? comb->allocation->serial : 0; }
static u64 *spilled_bytes(const Comb *comb) { return &comb->order->block->detector->spilled_bytes; }

static inline bool can_take(const Slices *slices, const Comb *comb) {
    if (slices->warp != comb->order->number) return false;
    i64 low = comb->origin - slices->origin, high = low + comb->size;
    return slices->stride == comb->stride && slices->object == object_of(comb) &&
           slices->read_only == (comb->flags == ACCESS_READ_ONLY) &&
           slices->first_lanes & comb->lanes && low <= slices->high + WIDEST_GAP &&
           high >= slices->low - WIDEST_GAP &&
           MAX(high, slices->high) - MIN(low, slices->low) <= slices->stride;
}

static Slices *new_slices(const Shadow *shadow, const Comb *comb) {
    Slices *slices = spills_take(shadow->spills, SLICES_CLASS, SLICES_BYTES, spilled_bytes(comb));
    *slices = (Slices){.warp = comb->order->number,
                       .stride = comb->stride,
                       .lanes = comb->lanes,
                       .first_lanes = comb->lanes,
                       .read_only = comb->flags == ACCESS_READ_ONLY,
                       .object = object_of(comb),
                       .origin = comb->origin};
    return slices;
}

// The warp's slices around this access, or new ones if its lines seem unused, or NULL.
static inline Slices *find_slices(const Shadow *shadow, const Comb *comb) {
    Spills *spills = shadow->spills;
    for (u32 i = 0; i < MIN(spills->recent_count, RECENT_SLICES); i++) {
        Slices *recent = spills->recent[(spills->recent_count - 1 - i) % RECENT_SLICES];
        if (recent->warp != comb->order->number) break;
        if (can_take(recent, comb)) return recent;
    }
    // The lanes at either end may share their lines with another warp.
    u32 middle = lowest_bit(comb->lanes & -(1U << (lowest_bit(comb->lanes) + FEWEST_LANES / 2)));
    Line *line = (Line *)shadow->lines + (comb->origin + (i64)middle * comb->stride) / LINE_BYTES;
    u32 stamp = shadow->locked ? line_lock(line) : line->stamp;
    Slices *slices = stamp == shadow->stamp && line_has_slices(line) ? line->slices : NULL;
    __atomic_store_n(&line->stamp, stamp, __ATOMIC_RELEASE);
    if (stamp != shadow->stamp)
        slices = new_slices(shadow, comb);
    else if (!slices || !can_take(slices, comb))
        return NULL;
    return spills->recent[spills->recent_count++ % RECENT_SLICES] = slices;
}

static inline bool claim_line(const Shadow *shadow, Slices *slices, Line *line) {
    if ((shadow->locked ? line_lock(line) : line->stamp) != shadow->stamp) {
        line->capacity = IN_SLICES;
        line->slices = slices;
    }
    bool own = line_has_slices(line) && line->slices == slices;
    __atomic_store_n(&line->stamp, shadow->stamp, __ATOMIC_RELEASE);
    return own;
}

// Points the lines that the slices have grown into at them, and returns the lanes for which that
// failed. They were [low, high) before.
static __attribute__((noinline)) u32 claim_lines(const Shadow *shadow, Slices *slices, u32 lanes,
                                                 i32 low, i32 high, u64 end) {
    u64 last_claimed = UINT64_MAX;
    u32 failed = 0, below = LINE_BYTES, above = LINE_BYTES;
    FOR_EACH_BIT (lane, lanes) {
        i64 start = start_of(slices, lane);
        u64 first = (u64)(start + slices->low), last = (u64)(start + slices->high - 1);
        if (first > last || last >= end) {
            failed |= 1U << lane;
            continue;
        }
        below = MIN(below, first % LINE_BYTES);
        above = MIN(above, ~last % LINE_BYTES);
        for (u64 line = first / LINE_BYTES; line <= last / LINE_BYTES; line++) {
            if (low < high && line == (u64)(start + low) / LINE_BYTES)
                line = (u64)(start + high - 1) / LINE_BYTES;
            else if (line == last_claimed ||
                     claim_line(shadow, slices, (Line *)shadow->lines + line))
                last_claimed = line;
            else
                failed |= 1U << lane;
        }
    }
    slices->room_low = slices->low - (i32)below;
    slices->room_high = slices->high + (i32)above;
    return failed;
}

// Whether the access is one of these steps already, or has been made their next.
static bool steps_take(Steps *steps, Imprint imprint, u32 lanes, i32 at) {
    if (steps->imprint != imprint || steps->lanes != lanes) return false;
    i32 distance = at - steps->first;
    if (!distance) return true;
    if (steps->count == 1) steps->step = distance;
    if (distance != (i64)steps->count * steps->step)
        return distance % steps->step == 0 && (u32)(distance / steps->step) < steps->count;
    steps->count++;
    return true;
}

static bool log_access(const Shadow *shadow, const Comb *comb, Slices *slices, Imprint imprint,
                       i32 at) {
    u8 *latest = &slices->latest[comb->site % COUNT_OF(slices->latest)];
    if (slices->count && steps_take(&slices->log[*latest], imprint, comb->lanes, at)) return true;
    if (slices->count == MOST_STEPS) return false;
    if (slices->count == slices->capacity) {
        u32 capacity = slices->log ? slices->capacity * 4 : FIRST_STEPS;
        Steps *log = spills_take(shadow->spills, list_class(capacity), capacity * sizeof(Steps),
                                 spilled_bytes(comb));
        if (slices->log) {
            memcpy(log, slices->log, slices->count * sizeof(Steps));
            spills_give_back(shadow->spills, list_class(slices->capacity), slices->log);
        }
        slices->log = log;
        slices->capacity = capacity;
    }
    *latest = (u8)slices->count;
    slices->log[slices->count++] = (Steps){imprint, comb->lanes, 1, at, 0};
    return true;
}

Slices *slices_begin(const Shadow *shadow, Comb *comb, u32 needed) {
    Imprint imprint = imprint_of(comb->order->number, comb->order->block->clock, comb->site,
                                 comb->flags, comb->size);
    Slices *slices = imprint && comb->stride >= NARROWEST_STRIDE ? find_slices(shadow, comb) : NULL;
    if (!slices) return NULL;
    i32 at = (i32)(comb->origin - slices->origin), low = slices->low, high = slices->high;
    lock(shadow, slices);
    slices->low = MIN(low, at);
    slices->high = MAX(high, at + (i32)comb->size);
    if (slices->low < slices->room_low || slices->high > slices->room_high) {
        u32 lanes = slices->lanes;
        slices_end(slices);
        u32 failed = claim_lines(shadow, slices, lanes, low, high, comb->end);
        lock(shadow, slices);
        slices->lanes &= ~failed;
    }
    comb->lanes &= slices->lanes;
    if (!comb->lanes || needed & ~comb->lanes || !log_access(shadow, comb, slices, imprint, at)) {
        slices_end(slices);
        return NULL;
    }
    if (comb->flags & ACCESS_WRITES && comb->stride >= LINE_BYTES)
        FOR_EACH_BIT (lane, last_own_writes(comb->lanes))
            note_own_write(comb->order, comb->allocation, (u64)comb->origin + lane * comb->stride);
    return slices;
}

void slices_end(Slices *slices) { __atomic_store_n(&slices->lock, 0, __ATOMIC_RELEASE); }

u32 slices_check(const Shadow *shadow, RaceAccess *access) {
    u32 lanes = access->lanes;
    Comb comb;
    // A block that is narrower than a warp gives each of its rows a comb.
    for (u32 rest = lanes; find_comb(&comb, access, rest);) {
        rest &= ~comb.lanes;
        Slices *slices = slices_begin(shadow, &comb, 0);
        if (!slices) continue;
        access->checked |= comb.lanes;
        access_catch_up(access);
        slices_end(slices);
        lanes &= ~comb.lanes;
    }
    return lanes;
}

// Enters those of one lane's steps that lie in the line. Its slice starts `start` bytes into it.
static void replay(const Shadow *shadow, Line *line, const Piece *late, const Steps *steps,
                   u32 lane, i64 start) {
    i64 step = steps->count > 1 ? labs(steps->step) : 1, span = (steps->count - 1) * step;
    i64 at = start + steps->first - (steps->step < 0 ? span : 0), last = at + span;
    if (last < 0 || at >= LINE_BYTES) return;
    if (at < 0) at += (i64)align_up((u64)-at, (u64)step);
    for (; at <= last && at < LINE_BYTES; at += step)
        scatter_record(shadow, line, late, steps->imprint, lane, (u32)at);
}

// The same for all lanes together, where they are so close that they had better be entries.
static void replay_together(const Shadow *shadow, Line *line, const Slices *slices,
                            WarpOrder *running, const Steps *steps, i64 begin) {
    WarpOrder order;
    order.block = running->block;
    order.number = slices->warp;
    for (u32 i = 0; i < steps->count; i++) {
        u32 offsets[32];
        RaceAccess access = {.order = &order,
                             .site = imprint_site(steps->imprint),
                             .flags = imprint_flags(steps->imprint),
                             .size = imprint_size(steps->imprint),
                             .offsets = offsets};
        FOR_EACH_BIT (lane, steps->lanes) {
            i64 at = start_of(slices, lane) - begin + steps->first + (i64)i * steps->step;
            offsets[lane] = (u32)at;
            access.lanes |= (u32)(at >= 0 && at < LINE_BYTES) << lane;
        }
        line_record(shadow, line, &access, imprint_time(steps->imprint));
    }
}

void slices_release(const Shadow *shadow, Line *line, WarpOrder *running) {
    Piece late = {.access = &(RaceAccess){.order = running}, .late = true};
    Slices *slices = line->slices;
    i64 begin = (line - (Line *)shadow->lines) * LINE_BYTES;
    line_empty(line);
    lock(shadow, slices);
    FOR_EACH_BIT (lane, slices->first_lanes) {
        i64 start = start_of(slices, lane) - begin;
        if (start + slices->high <= 0) continue;
        if (start + slices->low >= LINE_BYTES) break;
        slices->lanes &= ~(1U << lane);
        for (u32 i = 0; slices->stride >= WIDE_STRIDE && i < slices->count; i++)
            if (slices->log[i].lanes >> lane & 1)
                replay(shadow, line, &late, &slices->log[i], lane, start);
    }
    for (u32 i = 0; slices->stride < WIDE_STRIDE && i < slices->count; i++)
        replay_together(shadow, line, slices, running, &slices->log[i], begin);
    slices_end(slices);
}
