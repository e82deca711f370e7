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
#include "check/race/report.h"
#include "check/race/scatter.h"
#include "check/race/slices.h"

#include <assert.h>
#include <sched.h>

// A longer list is searched only so far for entries to replace; thin_out finds the rest.
enum { SEARCHED_ENTRIES = NEAR_ENTRIES, WALKING_SITES = 8, SPINS_BEFORE_YIELD = 200 };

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
        u32 block = entry->warp >> detector->warp_shift;
        u32 filled = entry_project(entry, entry_part(now), true) & now->mask;
        pair_add(&clusters, detector->cluster_size > 1 ? block / detector->cluster_size : block,
                 filled);
        if (block == block_order->number && entry->time >= block_order->barrier_time)
            pair_add(&warps, entry->warp, filled);
    }
    if (detector->far_hand_offs || entry_is_delicate(now)) return false;
    u32 far = clusters.first & clusters.others;
    if (line_spilled(line) && !entry_part(now)) line->settled[entry_class(now)] |= far;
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

static void visit_table(const Shadow *shadow, Line *line, Piece *piece) {
    const Entry *now = &piece->entry;
    Mark mark = piece->access->issuer || piece->access->fenced_part ? 0 : mark_of_entry(now);
    bool one_address = !now->stride && now->lanes & (now->lanes - 1);
    bool entered = mark && !(one_address && mark_kind(mark) == MARK_WRITE);
    for (u32 rest = now->lanes; entered && rest; rest &= rest - 1) {
        u32 lane = lowest_bit(rest), at = entry_offset(now, lane);
        if (one_address && table_has_settled(line, mark_kind(mark), at, low_bits(entry_size(now))))
            break;
        entered = table_add(line, shadow->spills, piece, mark | lane << MARK_LANE_SHIFT, at);
    }
    if (entered) return;
    Detector *detector = piece->access->order->block->detector;
    table_unmake(line, shadow->spills, detector);
    piece->races_outright = false;
    visit_used(shadow, line, piece);
    // The table can count the next such race by itself.
    if (piece->races_outright && (!one_address || count_bits(now->lanes) < 4))
        table_make(line, shadow->spills, detector, entry_size(now));
}

ALWAYS_INLINE void visit(const Shadow *shadow, Piece *piece) {
    Line *line = (Line *)shadow->lines + piece->line;
    RaceAccess *access = piece->access;
    Entry *now = &piece->entry;
    u32 lanes = now->lanes;
    if (!now->stride && now->flags & ACCESS_WRITES) prepare_shared_address(piece);
    if ((shadow->locked ? line_lock(line) : line->stamp) == shadow->stamp) {
        if (line_has_slices(line)) slices_release(shadow, line, access->order);
        if (UNLIKELY(line_has_table(line)))
            visit_table(shadow, line, piece);
        else
            visit_used(shadow, line, piece);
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

// Gives the entry the leading lanes of `rest` that are evenly spaced within one line or part.
ALWAYS_INLINE void cut_piece(Piece *piece, u32 rest, u32 flags) {
    const RaceAccess *access = piece->access;
    Entry *entry = &piece->entry;
    u32 first = lowest_bit(rest), size = access->size;
    u32 shift = size < 4 ? 0 : 2, span = PART_BYTES << shift, unit = low_bits(size >> shift);
    u64 start = access->base + access->offsets[first];
    u32 at = start % span, lanes = 1U << first, mask = unit << (at >> shift), stride = 0;
    if (access->shape == SHAPE_UNIFORM) {
        lanes = rest;
    } else if (access->shape == SHAPE_LINEAR) {
        u32 count =
            MIN((u32)__builtin_ctzll(~(u64)(rest >> first)), (span - at) >> lowest_bit(size));
        lanes = low_bits(count) << first;
        mask = low_bits(count * size >> shift) << (at >> shift);
        stride = count > 1 ? size : 0;
    } else if (rest & 2U << first) {
        stride = access->offsets[first + 1] - access->offsets[first];
        FOR_EACH_BIT (lane, rest & ~lanes) {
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

// Whether most lanes neither share an element with the next lane nor lie right before its element.
static inline bool lanes_lie_apart(const RaceAccess *access) {
    u32 lanes = access->lanes, close = 0;
    if (!(lanes & (lanes - 1))) return true;
    if (access->shape != SHAPE_ANY) return false;
    // A sample is enough, since either answer is right.
    u32 pairs = lanes & lanes >> 1 & 0x04040404;
    FOR_EACH_BIT (lane, pairs)
        close += access->offsets[lane + 1] - access->offsets[lane] <= access->size ? 1 : -1;
    return (i32)close <= 0;
}

ALWAYS_INLINE void visit_all(const Shadow *shadow, RaceAccess *access, u32 time, bool late) {
    u32 flags = access->flags | lowest_bit(access->size) << ENTRY_SIZE_SHIFT;
    Piece piece = {.access = access,
                   .entry = {.warp = access->order->number,
                             .time = time,
                             .site = access->site,
                             .flags = (u16)flags},
                   .late = late};
    Mark mark = 0;
    if (lanes_lie_apart(access) && !access->issuer && !access->order->block->detector->plain &&
        !access->fenced_part)
        mark = mark_of(piece.entry.warp, time, access->site, access->flags, access->size);
    u32 rest = access->lanes;
    if (mark && !late && rest & (rest - 1) && mark_kind(mark) != MARK_ATOMIC)
        rest = slices_check(shadow, access);
    while (rest) {
        if (mark && !(rest = scatter_check(shadow, &piece, mark, rest))) break;
        cut_piece(&piece, rest, flags);
        rest &= ~piece.entry.lanes;
        visit(shadow, &piece);
    }
    access_catch_up(access);
}

void race_check(const Shadow *shadow, RaceAccess *access) {
    visit_all(shadow, access, access->order->block->clock, false);
}

void race_record(const Shadow *shadow, RaceAccess *access, u32 time) {
    visit_all(shadow, access, time, true);
}
