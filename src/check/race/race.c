// Cuts a warp's access into pieces of one line each, checks them, and keeps the entries that a
// later access could still race with.
//
// An example. A block has two warps, and `a` is an array of floats that starts a 128-byte line.
//
//     a[threadIdx.x] = 1;          // site 1
//     __syncthreads();
//     x = a[threadIdx.x ^ 32];     // site 2
//     a[threadIdx.x] = x;          // site 3
//
// 1. Warp 0 stores to a[0..31], which is line 0. That is one piece, so the line gets one entry:
//    a write by warp 0 at time 0, to all 32 words, lane i at byte 4 i. Warp 1 does so to line 1.
// 2. The barrier moves the block's clock to 1 and notes that as its barrier time. It touches no
// line.
// 3. Warp 0 reads line 1 and finds warp 1's write. Time 0 is before the barrier time, so the read
//    follows the write, and joins the line as a second entry, at time 1.
// 4. Warp 1 stores to line 1 and finds warp 0's read. Time 1 is not before the barrier time, and no
//    flag or other barrier has told warp 1 of it (happens.c). So judge.c works out from the two
//    entries which lanes meet at which words, and reports a race between sites 2 and 3.
// 5. The store then takes its words out of the older entries, which are left empty and removed.
//    Whatever would race with those also races with this store.
//
// Lanes that lie apart would each be a piece. slices.h takes those that are evenly spaced, and
// scatter.h and table.h the others.
//
// Each line carries the number of the launch that last used it, so the next launch takes it as
// empty and nothing has to be cleared.
#include "check/race/ladder.h"
#include "check/race/report.h"
#include "check/race/scatter.h"
#include "check/race/slices.h"

#include <assert.h>
#include <sched.h>

// A longer list is searched only so far for entries to replace; thin_out finds the rest.
enum { SEARCHED_ENTRIES = NEAR_ENTRIES, WALKING_SITES = 8, SPINS_BEFORE_YIELD = 200 };
enum { OWN_SEARCH_ENTRIES = 32, LINES_AHEAD = 4 };

COLD u32 line_lock_contended(Line *line) {
    for (u32 spins = 0;; spins++) {
        if (spins > SPINS_BEFORE_YIELD) sched_yield();
        if (__atomic_load_n(&line->stamp, __ATOMIC_RELAXED) & 1) continue;
        u32 stamp = __atomic_exchange_n(&line->stamp, 1, __ATOMIC_ACQUIRE);
        if (!(stamp & 1)) return stamp;
    }
}

// Takes the bytes of a plain write out of the entries before it: whatever races with those races
// with it too, or has been reported.
static inline void overwrite(Line *line, const Entry *now) {
    Entry *entries = line_entries(line);
    for (u32 i = line->writes; i-- > 0;)
        if (!(entries[i].mask &= ~entry_project(now, entry_part(&entries[i]), true)))
            line_remove_write(line, &entries[i]);
    for (Entry *entry = line_reads(line); entry < entries + line->capacity; entry++)
        if (!(entry->mask &= ~entry_project(now, entry_part(entry), true)))
            line_remove_read(line, entry);
    if (!line_spilled(line)) return;
    u32 filled = entry_project(now, 0, true), touched = entry_project(now, 0, false);
    for (u32 class = 0; class < CLASS_COUNT; class ++) {
        line->touched[class] &= ~filled;
        line->settled[class] &= ~touched;
    }
    line->lost &= ~filled;
}

// Units that entries of two different owners fill. Two such entries stand for any number more, as
// long as nothing can order some owners and not others.
typedef struct Pair {
    u32 owner, first, others;
} Pair;

static inline void pair_add(Pair *pair, u32 owner, u32 mask) {
    if (!pair->first) pair->owner = owner;
    *(owner == pair->owner ? &pair->first : &pair->others) |= mask;
}

static inline bool replaces(const Piece *piece, const Entry *past) {
    const Entry *now = &piece->entry;
    const WarpOrder *warp_order = piece->access->order;
    if (piece->access->exchanges &&
        entry_level(now) >= detector_distance(warp_order->block->detector, now->warp, past->warp))
        return true;
    if (((entry_same_shape(past, now) && !(past->lanes & ~now->lanes)) ||
         entry_same_thread(past, now)) &&
        entry_queue(past) == entry_queue(now))
        return true;
    // Other warps' asynchronous reads mostly run beside this one, and asking costs more than
    // keeping.
    if (entry_agent(past) && past->warp != now->warp) return false;
    return !piece->late && warp_order_follows(warp_order, entry_past(past), past->lanes);
}

// Of a thread's reads by the read-only path, the first is the one that the compiler may have moved.
static inline bool is_read_only_again(const Entry *past, const Entry *now) {
    return entry_is(now, ACCESS_READ_ONLY) && entry_same_thread(past, now) &&
           past->time == now->time && !(now->mask & ~entry_project(past, entry_part(now), true));
}

// Drops the entries of its own kind that a read or an atomic follows. Returns whether those that
// remain make it redundant.
static bool absorb(Line *line, const Piece *piece) {
    const Entry *now = &piece->entry;
    const BlockOrder *block_order = piece->access->order->block;
    const Detector *detector = block_order->detector;
    bool writes = now->flags & ACCESS_WRITES;
    u32 count = MIN(writes ? line->writes : line->reads, SEARCHED_ENTRIES);
    u32 kind = piece->access->exchanges ? ENTRY_KIND & ~ACCESS_VOLATILE : ENTRY_KIND;
    Entry *newest = writes ? line_entries(line) + line->writes - 1 : line_reads(line);
    i32 step = writes ? -1 : 1;
    Pair clusters = {0}, warps = {0};
    for (u64 near = entries_near(newest, count, step, now); near; near &= near - 1) {
        Entry *entry = newest + (ptrdiff_t)__builtin_ctzll(near) * step;
        if ((entry->flags ^ now->flags) & kind || !entries_overlap(entry, now)) continue;
        if (is_read_only_again(entry, now)) return true;
        if (replaces(piece, entry)) {
            if (!(entry->mask &= ~entry_project(now, entry_part(entry), true)))
                (writes ? line_remove_write : line_remove_read)(line, entry);
            continue;
        }
        if (detector->far_hand_offs) continue;
        u32 block = entry->warp >> detector->warp_shift;
        u32 filled = entry_project(entry, entry_part(now), true) & now->mask;
        pair_add(&clusters, detector->cluster_size > 1 ? block / detector->cluster_size : block,
                 filled);
        if (block == block_order->number && entry->time >= block_order->barrier_time)
            pair_add(&warps, entry->warp, filled);
    }
    // A strong read of narrow scope must stay on record, for it may have seen a flag.
    bool delicate = entry_is_delicate(now);
    if (detector->far_hand_offs || (delicate && (!writes || piece->access->exchanges)))
        return false;
    u32 far = clusters.first & clusters.others;
    if (line_spilled(line) && !entry_part(now) && !delicate) line->settled[entry_class(now)] |= far;
    return !(now->mask & ~far & ~(detector->near_hand_offs ? 0 : warps.first & warps.others));
}

// A thread that walks along a line adds to the entry of its earlier steps.
static inline bool extend(Line *line, const Entry *now) {
    bool writes = now->flags & ACCESS_WRITES;
    Entry *entry = writes ? line_entries(line) + line->writes - 1 : line_reads(line);
    for (u32 left = MIN(writes ? line->writes : line->reads, WALKING_SITES); left;
         left--, entry += writes ? -1 : 1) {
        if (entry->warp != now->warp) break;
        if (entry->site != now->site || entry->lanes != now->lanes || entry->time != now->time ||
            (entry->flags ^ now->flags) & ~ENTRY_SIZE)
            continue;
        u32 part = entry_part(now);
        entry->mask |= now->mask;
        entry->offset = part ? (part - 1) * PART_BYTES : 0;
        entry->flags = (now->flags & ~ENTRY_SIZE) | lowest_bit(part ? PART_BYTES : LINE_BYTES)
                                                        << ENTRY_SIZE_SHIFT;
        if (line_spilled(line)) line_summarise(line, now);
        return true;
    }
    return false;
}

static inline void append(const Shadow *shadow, Line *line, const Piece *piece) {
    const Entry *now = &piece->entry;
    if (!(now->lanes & (now->lanes - 1)) && !(now->flags & ACCESS_STRONG) && extend(line, now))
        return;
    if (UNLIKELY(line->writes + line->reads == line->capacity) &&
        !line_make_room(line, shadow->spills, piece->access->order->block->detector,
                        entry_class(now) == WEAK_WRITE)) {
        line->lost |= entry_project(now, 0, false);
        return;
    }
    line_append(line, now);
}

// Which sides of the line hold something that the entry could race with.
static inline void find_rivals(const Line *line, const Entry *now, u32 words, bool *writes,
                               bool *reads) {
    bool stores = now->flags & ACCESS_WRITES;
    if (!line_spilled(line)) {
        *writes = line->writes;
        *reads = stores && line->reads;
        return;
    }
    bool strong_too = !(now->flags & ACCESS_STRONG) || line->delicate || entry_is_delicate(now);
    u32 strong = strong_too ? words : 0;
    *writes = (line->touched[WEAK_WRITE] & words) | (line->touched[STRONG_WRITE] & strong);
    *reads = stores && (line->touched[WEAK_READ] & words) | (line->touched[STRONG_READ] & strong);
}

static void visit_used(const Shadow *shadow, Line *line, Piece *piece) {
    Entry *now = &piece->entry;
    u32 words = entry_project(now, 0, false), class = entry_class(now);
    bool writes, reads;
    find_rivals(line, now, words, &writes, &reads);
    if ((writes || reads) && !piece->late) {
        line_judge(line, piece, reads);
        if (line_spilled(line) && UNLIKELY(line->lost & words) &&
            (reads || line->touched[STRONG_WRITE] & words))
            race_report_lost(piece);
    }
    if (class == WEAK_WRITE) {
        if (writes || reads) overwrite(line, now);
    } else if (!line_spilled(line) || line->touched[class] & words) {
        bool settled = line_spilled(line) && !(words & ~line->settled[class]);
        if (settled && !piece->access->exchanges && !entry_is_delicate(now)) return;
        if (absorb(line, piece)) return;
    }
    append(shadow, line, piece);
}

// The lanes of an exchange on one address follow one another, so the last stands for them all.
static inline void prepare_shared_address(Piece *piece) {
    Entry *now = &piece->entry;
    if (piece->access->exchanges) now->lanes = 1U << highest_bit(now->lanes);
    if (entry_class(now) == WEAK_WRITE) piece_judge_itself(piece);
}

// A table can count the next race of a lane that lies apart by itself.
static inline void visit_entries(const Shadow *shadow, Line *line, Piece *piece) {
    piece->races_outright = false;
    visit_used(shadow, line, piece);
    if (UNLIKELY(piece->races_outright) && piece->lies_apart &&
        line->writes + line->reads <= 2 * NEAR_ENTRIES)
        table_make(line, shadow->spills, piece->access->order->block->detector,
                   entry_size(&piece->entry));
}

static void visit_table(const Shadow *shadow, Line *line, Piece *piece) {
    const Entry *now = &piece->entry;
    Imprint imprint =
        piece->access->issuer || piece->access->fenced_part ? 0 : imprint_of_entry(now);
    bool one_address = !now->stride && now->lanes & (now->lanes - 1);
    bool entered = imprint && !(one_address && imprint_kind(imprint) == IMPRINT_WRITE);
    for (u32 rest = now->lanes; entered && rest; rest &= rest - 1) {
        u32 lane = lowest_bit(rest), at = entry_offset(now, lane);
        if (one_address &&
            table_has_settled(line, imprint_kind(imprint), at, low_bits(entry_size(now))))
            break;
        entered = table_add(line, shadow->spills, piece, imprint | lane << IMPRINT_LANE_SHIFT, at);
    }
    if (entered) return;
    table_unmake(line, shadow->spills, piece->access->order->block->detector);
    visit_entries(shadow, line, piece);
}

// Whether an entry is the piece's own lanes' earlier access to just the same elements.
static inline bool is_own(const Entry *past, const Entry *now, u32 flags) {
    return entry_same_shape(past, now) && past->lanes == now->lanes &&
           (past->flags & low_bits(ENTRY_SIZE_SHIFT)) == flags;
}

// The commonest case in a line that is in use: a plain access to elements that no other thread has
// touched. False, with nothing changed, for any other.
static inline bool visit_own(Line *line, const Piece *piece) {
    const Entry *now = &piece->entry;
    Entry *entries = line_entries(line), *own[2] = {NULL, NULL}; // by whether it writes
    u32 flags = now->flags & low_bits(ENTRY_SIZE_SHIFT), writes = flags == ACCESS_WRITES;
    if ((flags && !writes) || !now->stride || line->capacity > OWN_SEARCH_ENTRIES ||
        piece->access->issuer || piece->access->fenced_part ||
        piece->access->order->block->detector->plain)
        return false;
    for (Entry *past = entries; past < entries + line->writes; past++) {
        if (!entries_overlap(past, now)) continue;
        if (own[1] || !is_own(past, now, ACCESS_WRITES)) return false;
        own[1] = past;
    }
    for (Entry *past = line_reads(line); past < entries + line->capacity; past++) {
        if (!entries_overlap(past, now)) continue;
        if (own[0] || !is_own(past, now, 0)) return false;
        own[0] = past;
    }
    if (writes && own[0])
        line_remove_read(line, own[0]);
    else if (!own[writes] && line->writes + line->reads == line->capacity)
        return false;
    if (own[writes] && line_spilled(line)) line_summarise(line, now);
    if (own[writes])
        *own[writes] = *now;
    else
        line_append(line, now);
    return true;
}

ALWAYS_INLINE void visit(const Shadow *shadow, Piece *piece) {
    Line *line = (Line *)shadow->lines + piece->line;
    RaceAccess *access = piece->access;
    Entry *now = &piece->entry;
    u32 lanes = now->lanes;
    __builtin_prefetch(line + LINES_AHEAD);
    if (!now->stride && now->flags & ACCESS_WRITES) prepare_shared_address(piece);
    if ((shadow->locked ? line_lock(line) : line->stamp) == shadow->stamp) {
        if (line_has_slices(line)) slices_release(shadow, line, access->order);
        if (line_has_ladder(line)) ladder_release(shadow, line, access->order);
        if (UNLIKELY(line_has_table(line)))
            visit_table(shadow, line, piece);
        else if (!visit_own(line, piece))
            visit_entries(shadow, line, piece);
    } else {
        bool writes = now->flags & ACCESS_WRITES;
        line->writes = writes;
        line->reads = !writes;
        line->capacity = INLINE_ENTRIES;
        line->few[!writes] = *now;
    }
    assert(line_is_sound(line));
    access->checked |= lanes;
    if (shadow->locked) access_catch_up(access);
    __atomic_store_n(&line->stamp, shadow->stamp, __ATOMIC_RELEASE);
}

// How the lanes of an access lie, each to the one before it.
typedef struct Spacing {
    u32 stride; // between the first two lanes that are neighbours
    u32 steady; // lanes that are so far after the one before, where that is within a line or part
    u32 close;  // lanes that are so near it that a piece would have several
} Spacing;

// A bit for each unit of a line or part that the lanes have. Lane 0 has those of `unit`, and each
// further one lies `step` units on.
static inline u32 spread_lanes(u32 lanes, u32 unit, u32 step) {
    if (step == 1) return lanes;
    u64 mask = 0, end = (u64)(highest_bit(lanes) + 1) * step;
    if (lanes & (lanes + 1)) {
        FOR_EACH_BIT (lane, lanes) mask |= unit << lane * step;
        return (u32)mask;
    }
    for (mask = unit; step < MIN(end, 32); step *= 2) mask |= mask << step;
    return (u32)mask & low_bits((u32)MIN(end, 32));
}

// Gives the entry the leading lanes of `rest` that are evenly spaced within one line or part.
ALWAYS_INLINE void cut_piece(Piece *piece, u32 rest, u32 flags, Spacing spacing) {
    const RaceAccess *access = piece->access;
    Entry *entry = &piece->entry;
    u32 first = lowest_bit(rest), size = access->size, others = rest & (rest - 1);
    u32 shift = size < 4 ? 0 : 2, span = PART_BYTES << shift, unit = low_bits(size >> shift);
    u64 start = access->base + access->offsets[first];
    u32 at = start & (span - 1), lanes = 1U << first, mask = unit << (at >> shift), stride = 0;
    if (access->shape == SHAPE_UNIFORM) {
        lanes = rest;
    } else if (spacing.steady & 2U << first) {
        u32 room = spacing.stride == size ? (span - at) >> lowest_bit(size)
                                          : (span - at - 1) / spacing.stride + 1;
        u32 count = MIN((u32)__builtin_ctzll(~(u64)(spacing.steady >> first | 1)), room);
        lanes = rest & low_bits(count) << first;
        mask = spread_lanes(lanes >> first, unit, spacing.stride >> shift) << (at >> shift);
        stride = lanes & (lanes - 1) ? spacing.stride : 0;
    } else if (others) {
        u32 apart = lowest_bit(others) - first;
        stride = access->offsets[first + apart] - access->offsets[first];
        if (apart > 1) stride = stride / apart & -size;
        FOR_EACH_BIT (lane, stride < span ? others : 0) {
            u32 step = access->offsets[lane] - access->offsets[first];
            if (step != stride * (lane - first) || at + step >= span) break;
            lanes |= 1U << lane;
            mask |= unit << ((at + step) >> shift);
        }
        if (lanes == 1U << first) stride = 0;
    }
    piece->line = start / LINE_BYTES;
    entry->lanes = lanes;
    entry->mask = mask;
    entry->stride = stride % LINE_BYTES;
    entry->offset = (start - (u64)first * stride) % LINE_BYTES;
    entry->flags =
        (u16)(flags | (size < 4 ? start % LINE_BYTES / PART_BYTES + 1 : 0) << ENTRY_PART_SHIFT);
}

static inline Spacing spacing_of(const RaceAccess *access) {
    if (access->shape != SHAPE_ANY)
        return (Spacing){access->size, access->shape == SHAPE_LINEAR ? UINT32_MAX : 0, UINT32_MAX};
    const u32 *offsets = access->offsets, wide = access->size < 4 ? WIDE_STRIDE / 4 : WIDE_STRIDE;
    u32 pairs = access->lanes & access->lanes >> 1;
    u32 stride = pairs ? offsets[lowest_bit(pairs) + 1] - offsets[lowest_bit(pairs)] : 0;
    if (!stride || stride >= 4 * wide) stride = access->size;
    FourWords bits = {1, 2, 4, 8}, steady = {0}, close = {0};
#pragma GCC unroll 8
    for (u32 i = 0; i < 32; i += 4, bits <<= 4) {
        FourWords own = *(const FourWords *)(offsets + i);
        FourWords before = __builtin_shufflevector(own, own, 0, 0, 1, 2);
        if (i) before = *(const FourWords *)(offsets + i - 1);
        FourWords step = own - before;
        steady |= (FourWords)(step == stride) & bits;
        close |= (FourWords)((step & -wide) == 0) & bits;
    }
    return (Spacing){stride, any_of_four(steady), any_of_four(close)};
}

// Whether the pieces would be of a few lanes each. Either answer is right, but one is quicker.
static inline bool pieces_are_thin(const RaceAccess *access, Spacing spacing) {
    u32 lanes = access->lanes, pairs = lanes & lanes << 1, others = lanes & (lanes - 1);
    if (!others) return true;
    if (access->shape != SHAPE_ANY) return false;
    if (pairs)
        return !(pairs & spacing.close) ||
               count_bits(pairs & spacing.close) * 2 < count_bits(pairs);
    return access->offsets[lowest_bit(others)] - access->offsets[lowest_bit(lanes)] >= WIDE_STRIDE;
}

ALWAYS_INLINE Piece first_piece(RaceAccess *access, u32 time, bool late) {
    return (Piece){.access = access,
                   .entry = {.warp = access->order->number, .time = time, .site = access->site},
                   .late = late};
}

static inline u32 flags_of(const RaceAccess *access) {
    return access->flags | lowest_bit(access->size) << ENTRY_SIZE_SHIFT;
}

ALWAYS_INLINE void visit_all(const Shadow *shadow, RaceAccess *access, u32 time, bool late) {
    Piece piece = first_piece(access, time, late);
    Spacing spacing = spacing_of(access);
    u32 rest = access->lanes, flags = flags_of(access);
    Imprint imprint = 0;
    bool thin = pieces_are_thin(access, spacing);
    if ((thin || (spacing.stride > access->size && spacing.stride >= NARROWEST_STRIDE)) &&
        !access->issuer && !access->order->block->detector->plain && !access->fenced_part)
        imprint = imprint_of(piece.entry.warp, time, access->site, access->flags, access->size);
    if (imprint && !late && access->shape == SHAPE_ANY && imprint_kind(imprint) != IMPRINT_ATOMIC)
        rest = slices_check(shadow, access);
    if (!thin) imprint = 0;
    piece.lies_apart = imprint;
    while (rest) {
        if (imprint && !(rest = scatter_check(shadow, &piece, imprint, rest))) break;
        cut_piece(&piece, rest, flags, spacing);
        rest &= ~piece.entry.lanes;
        visit(shadow, &piece);
    }
    access_catch_up(access);
}

void line_record(const Shadow *shadow, Line *line, RaceAccess *access, u32 time) {
    Piece piece = first_piece(access, time, true);
    for (u32 rest = access->lanes; rest; rest &= ~piece.entry.lanes) {
        cut_piece(&piece, rest, flags_of(access), (Spacing){0});
        visit_used(shadow, line, &piece);
    }
}

void race_check(const Shadow *shadow, RaceAccess *access) {
    visit_all(shadow, access, access->order->block->clock, false);
}

void race_record(const Shadow *shadow, RaceAccess *access, u32 time) {
    visit_all(shadow, access, time, true);
}
