// A line that one thread walks along keeps its two entries, one for the thread's writes and one for
// its reads. Any other gets a table.
#include "check/race/scatter.h"

#include "check/race/ladder.h"
#include "check/race/slices.h"

#include <assert.h>

#define MOST_TABLE_BYTES (UINT64_C(1) << 30)

// What is the same for every lane. `kind` and `size` are constants in the common cases.
typedef struct Scatter {
    const Shadow *shadow;
    const Piece *piece;
    u32 warp, time, site;
    ImprintKind kind;
    u32 size;
} Scatter;

ALWAYS_INLINE bool is_own(const Entry *entry, const Scatter *scatter, u32 lane, u32 flags) {
    return entry->warp == scatter->warp && entry->lanes == 1U << lane &&
           (entry->flags & ~ENTRY_SIZE) == flags;
}

// False, with nothing changed, if the line holds anything but this thread's earlier steps.
ALWAYS_INLINE bool walk(Line *line, const Scatter *scatter, u32 lane, u32 at) {
    u32 size = scatter->size, span = size < 4 ? PART_BYTES : LINE_BYTES;
    u32 part = (size < 4 ? at / PART_BYTES + 1 : 0) << ENTRY_PART_SHIFT;
    u32 mask = size < 4 ? low_bits(size) << at % PART_BYTES : low_bits(size / 4) << at / 4;
    bool writes = scatter->kind == IMPRINT_WRITE, read_only = scatter->kind == IMPRINT_READ_ONLY;
    u32 flags = part | (writes ? ACCESS_WRITES : read_only ? ACCESS_READ_ONLY : 0);
    u32 *count = writes ? &line->writes : &line->reads;
    u32 *other_count = writes ? &line->reads : &line->writes;
    Entry *own = &line->few[!writes], *other = &line->few[writes];
    if ((*count | *other_count) > 1 ||
        (*other_count &&
         (read_only || !is_own(other, scatter, lane, part | (writes ? 0 : ACCESS_WRITES)))))
        return false;
    if (!*count) {
        *count = 1;
        *own = (Entry){mask,          1U << lane,
                       scatter->warp, scatter->time,
                       scatter->site, (u16)(flags | lowest_bit(size) << ENTRY_SIZE_SHIFT),
                       (u8)at,        0};
    } else if (!is_own(own, scatter, lane, flags) || own->site != scatter->site ||
               own->time != scatter->time) {
        return false;
    } else if (mask & ~own->mask) {
        own->mask |= mask;
        own->flags = (u16)(flags | lowest_bit(span) << ENTRY_SIZE_SHIFT);
        own->offset = (u8)(at & -span);
    }
    if (writes && *other_count) *other_count = (other->mask &= ~mask) != 0;
    return true;
}

// False if it takes table_add: some cell has an imprint that the new one does not simply replace.
ALWAYS_INLINE bool replace_imprints(Line *line, const Scatter *scatter, Imprint imprint, u32 at) {
    u32 shift = MIN(lowest_bit(scatter->size), 2);
    Imprint same = scatter->kind == IMPRINT_WRITE       ? IMPRINT_THREAD | IMPRINT_READ_ONLY
                   : scatter->kind == IMPRINT_READ_ONLY ? UINT64_MAX
                   : scatter->kind == IMPRINT_ATOMIC && scatter->piece->access->exchanges
                       ? IMPRINT_KIND
                       : IMPRINT_THREAD | IMPRINT_KIND;
    if (line->cell_shift != shift) return false;
    Imprint *cell = line->imprints + (at >> shift);
    for (Imprint *end = cell + (scatter->size >> shift); cell < end; cell++) {
        if (*cell && ((*cell ^ imprint) & same || (line->depth > 1 && cell[LINE_BYTES >> shift])))
            return false;
        *cell = imprint;
    }
    return true;
}

// What is only recorded has nowhere else to go, so the limit on memory does not hold for it.
ALWAYS_INLINE bool give_table(Line *line, const Scatter *scatter, Detector *detector) {
    return !line_spilled(line) &&
           (scatter->piece->late ||
            __atomic_load_n(&detector->spilled_bytes, __ATOMIC_RELAXED) < MOST_TABLE_BYTES) &&
           table_make(line, scatter->shadow->spills, detector, scatter->size);
}

ALWAYS_INLINE bool enter(Line *line, const Scatter *scatter, Imprint imprint, u32 lane, u32 at) {
    Spills *spills = scatter->shadow->spills;
    if (!line_has_table(line)) {
        WarpOrder *current = scatter->piece->access->order;
        if (UNLIKELY(line_has_slices(line))) slices_release(scatter->shadow, line, current);
        if (UNLIKELY(line_has_ladder(line))) ladder_release(scatter->shadow, line, current);
        if (!line_spilled(line) && scatter->kind != IMPRINT_ATOMIC && walk(line, scatter, lane, at))
            return true;
        if (!line_has_table(line) && !give_table(line, scatter, current->block->detector))
            return false;
    }
    imprint |= lane << IMPRINT_LANE_SHIFT;
    return replace_imprints(line, scatter, imprint, at) ||
           table_add(line, spills, scatter->piece, imprint, at);
}

// Lines stay locked until their lanes' accesses have been made, which is done for many at once.
typedef struct Held {
    Line *lines[32];
    u32 count;
} Held;

static void let_go(Held *held, RaceAccess *access, u32 stamp) {
    access_catch_up(access);
    for (u32 i = 0; i < held->count; i++)
        __atomic_store_n(&held->lines[i]->stamp, stamp, __ATOMIC_RELEASE);
    held->count = 0;
}

ALWAYS_INLINE u32 settled_lanes(const Shadow *shadow, const RaceAccess *access, u32 lanes,
                                ImprintKind kind, u32 size) {
    const Line *lines = (const Line *)shadow->lines;
    const u32 *offsets = access->offsets, stamp = shadow->stamp;
    const u64 base = access->base;
    u32 settled = 0;
    FOR_EACH_BIT (lane, lanes) {
        u64 start = base + offsets[lane];
        settled |= (u32)table_is_settled(lines + start / LINE_BYTES, stamp, kind,
                                         start % LINE_BYTES, low_bits(size))
                   << lane;
    }
    return settled;
}

// Only a hint, so it needs no lock. Cells far apart would otherwise miss the cache one by one.
static inline __attribute__((no_sanitize("thread"))) void
prefetch_cells(const Shadow *shadow, const RaceAccess *access, u32 lanes) {
    FOR_EACH_BIT (lane, lanes) {
        u64 start = access->base + access->offsets[lane];
        const volatile Line *line = (const Line *)shadow->lines + start / LINE_BYTES;
        const Imprint *cell = line->imprints + start % LINE_BYTES / 4;
        __builtin_prefetch(cell);
        __builtin_prefetch(cell + LINE_BYTES / 4);
    }
}

// The lanes that come before all of `rest`. Accesses are made in the order of their lanes.
static inline u32 lanes_before(u32 rest) { return (rest & -rest) - 1; }

ALWAYS_INLINE u32 check_lanes(const Shadow *shadow, const Piece *piece, Imprint imprint, u32 lanes,
                              ImprintKind kind, u32 size, bool locked) {
    RaceAccess *access = piece->access;
    const Scatter scatter = {
        shadow, piece, imprint_warp(imprint), imprint_time(imprint), imprint_site(imprint),
        kind,   size};
    const u32 *offsets = access->offsets, stamp = shadow->stamp;
    const u64 base = access->base;
    const bool holds = kind == IMPRINT_WRITE || kind == IMPRINT_ATOMIC;
    Line *lines = (Line *)shadow->lines, *open = NULL;
    Held held;
    u32 rest = lanes, pending = lanes, followers = 0;
    held.count = 0;
    if (kind != IMPRINT_WRITE && shadow->spills->has_settled && !access->exchanges) {
        rest &= ~settled_lanes(shadow, access, lanes, kind, size);
        if (size == 4) prefetch_cells(shadow, access, rest);
    }
    for (; rest; rest &= rest - 1) {
        u32 lane = lowest_bit(rest);
        u64 start = base + offsets[lane];
        u32 at = start % LINE_BYTES;
        Line *line = lines + start / LINE_BYTES;
        if (line != open) {
            if (locked && !holds && open) __atomic_store_n(&open->stamp, stamp, __ATOMIC_RELEASE);
            u32 found =
                locked ? __atomic_exchange_n(&line->stamp, 1, __ATOMIC_ACQUIRE) : line->stamp;
            if (UNLIKELY(found != stamp)) {
                // Nobody waits for a line while holding another.
                if (locked && found & 1) {
                    access->checked |= pending & lanes_before(rest);
                    pending &= ~lanes_before(rest);
                    let_go(&held, access, stamp);
                    found = line_lock_contended(line);
                }
                if (found != stamp) line_empty(line);
                if (!locked) line->stamp = stamp;
            }
            open = line;
            if (locked && holds) held.lines[held.count++] = line;
        } else {
            followers |= 1U << lane;
        }
        if (!enter(line, &scatter, imprint, lane, at)) break;
        assert(line_is_sound(line));
    }
    rest = lanes & ~lanes_before(rest);
    access->checked |= pending & ~rest;
    if (locked && !holds && open) held.lines[held.count++] = open;
    if (locked) let_go(&held, access, stamp);
    if (kind == IMPRINT_WRITE)
        FOR_EACH_BIT (lane, last_own_writes(lanes & ~rest & ~followers & ~(followers >> 1)))
            note_own_write(access->order, access->object.allocation, base + offsets[lane]);
    return rest;
}

ALWAYS_INLINE u32 check_kind(const Shadow *shadow, const Piece *piece, Imprint imprint, u32 rest,
                             ImprintKind kind) {
    u32 size = piece->access->size;
    if (size == 4)
        return shadow->locked ? check_lanes(shadow, piece, imprint, rest, kind, 4, true)
                              : check_lanes(shadow, piece, imprint, rest, kind, 4, false);
    return check_lanes(shadow, piece, imprint, rest, kind, size, shadow->locked);
}

u32 scatter_check(const Shadow *shadow, const Piece *piece, Imprint imprint, u32 rest) {
    switch (imprint & IMPRINT_KIND) {
    case IMPRINT_READ: return check_kind(shadow, piece, imprint, rest, IMPRINT_READ);
    case IMPRINT_WRITE: return check_kind(shadow, piece, imprint, rest, IMPRINT_WRITE);
    case IMPRINT_ATOMIC: return check_kind(shadow, piece, imprint, rest, IMPRINT_ATOMIC);
    default: return check_kind(shadow, piece, imprint, rest, IMPRINT_READ_ONLY);
    }
}

void scatter_record(const Shadow *shadow, Line *line, const Piece *late, Imprint imprint, u32 lane,
                    u32 at) {
    Scatter scatter = {shadow,
                       late,
                       imprint_warp(imprint),
                       imprint_time(imprint),
                       imprint_site(imprint),
                       imprint_kind(imprint),
                       imprint_size(imprint)};
    bool entered = enter(line, &scatter, imprint, lane, at);
    assert(entered && line_is_sound(line));
    (void)entered;
}

ALWAYS_INLINE bool enter_quickly(Line *line, const Scatter *scatter, u32 flags, u32 lane, u32 at) {
    if (!line_spilled(line) && walk(line, scatter, lane, at)) return true;
    Imprint imprint = imprint_of(scatter->warp, scatter->time, scatter->site, flags, scatter->size);
    if (!imprint) return false;
    imprint |= lane << IMPRINT_LANE_SHIFT;
    return line_has_table(line) ? replace_imprints(line, scatter, imprint, at)
                                : flags == ACCESS_WRITES && ladder_climb(line, imprint, at);
}

Line *lone_lane_begin(const Shadow *shadow, u64 offset, WarpOrder *warp_order, u32 lane, u32 site,
                      u32 flags, u32 size, const Allocation *allocation) {
    Line *line = (Line *)shadow->lines + offset / LINE_BYTES;
    Scatter scatter = {shadow,        NULL, warp_order->number, warp_order->block->clock, site,
                       IMPRINT_WRITE, size};
    if ((shadow->locked ? line_lock(line) : line->stamp) != shadow->stamp) line_empty(line);
    bool entered;
    if (flags == ACCESS_WRITES) {
        entered = enter_quickly(line, &scatter, ACCESS_WRITES, lane, offset % LINE_BYTES);
        if (entered) note_own_write(warp_order, allocation, offset);
    } else {
        scatter.kind = flags ? IMPRINT_READ_ONLY : IMPRINT_READ;
        entered = enter_quickly(line, &scatter, flags, lane, offset % LINE_BYTES);
    }
    if (entered) return line;
    __atomic_store_n(&line->stamp, shadow->stamp, __ATOMIC_RELEASE);
    return NULL;
}

bool race_updates_are_settled(const Shadow *shadow, u64 begin, u64 end) {
    for (u64 size; begin < end; begin += size) {
        size = MIN(end - begin, PART_BYTES - begin % PART_BYTES);
        if (!table_is_settled((Line *)shadow->lines + begin / LINE_BYTES, shadow->stamp,
                              IMPRINT_ATOMIC, begin % LINE_BYTES, low_bits((u32)size)))
            return false;
    }
    return true;
}
