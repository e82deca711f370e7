// Decides whether two overlapping accesses race, and how badly.
#include "base/text.h"
#include "check/race/line.h"
#include "check/race/read_only.h"
#include "check/race/report.h"
#include "check/race/triton.h"
#include "code/flow/openmp.h"
#include "code/ir/site.h"

#include <string.h>

static const Detector *detector_of(const Piece *piece) {
    return piece->access->order->block->detector;
}

static bool is_in_simd(const Detector *detector, const Entry *entry) {
    const Site *site = detector->site_of(detector, entry_site(entry));
    return openmp_is_in_simd(detector->launch->code, site->instruction);
}

static bool is_repeated_by_all(const Entry *entry) {
    return !entry->stride && entry->lanes == UINT32_MAX;
}

// Whether both accesses are one OpenMP thread's, whichever lanes of its warp made them. That
// thread's stack pointer is in shared memory, where each lane of a simd loop stores it.
static bool is_one_openmp_thread(const Piece *piece, const Entry *past) {
    const Detector *detector = detector_of(piece);
    const Entry *now = &piece->entry;
    if (LIKELY(!detector->warps_are_threads) || past->warp != now->warp) return false;
    return (past != now && (is_repeated_by_all(past) || is_repeated_by_all(now))) ||
           starts_with(piece->access->object.variable ?: "", "__nvptx_") ||
           !is_in_simd(detector, past) || !is_in_simd(detector, now);
}

static bool lanes_overlap(const Entry *past, u32 past_lane, const Entry *now, u32 lane) {
    u32 a = entry_offset(past, past_lane), b = entry_offset(now, lane);
    u32 begin = MAX(a, b), end = MIN(a + entry_size(past), b + entry_size(now));
    if (begin >= end) return false;
    // A later write may have taken these bytes out of the earlier entry.
    if (entry_part(past)) return past->mask >> begin % PART_BYTES & low_bits(end - begin);
    return past->mask >> begin / 4 & low_bits((end + 3) / 4 - begin / 4);
}

// The lanes of `past` that may touch what a lane of `now` does. They lie in rising order.
static u32 lanes_near(const Entry *past, const Entry *now, u32 lane) {
    if (!past->stride) return past->lanes;
    u32 first = lowest_bit(past->lanes), start = entry_offset(past, first);
    u32 begin = entry_offset(now, lane), end = begin + entry_size(now);
    if (end <= start) return 0;
    u32 before = begin > start ? (begin - start) / past->stride : 0;
    u32 reached = (end - 1 - start) / past->stride + 1;
    return past->lanes & low_bits(MIN(first + reached, 32)) & ~low_bits(MIN(first + before, 32));
}

static bool same_value(const RaceAccess *access, u32 lane, u32 other) {
    u32 kept = low_bits(MIN(access->size, 4) * 8);
    for (u32 word = 0; word * 4 < access->size; word++)
        if ((access->values[word][lane] ^ access->values[word][other]) & kept) return false;
    return true;
}

// Whether the lane's store leaves unchanged the bytes that it shares with an earlier one.
static bool changes_nothing(const Piece *piece, u32 lane, const Entry *past, u32 past_lane) {
    RaceAccess *access = piece->access;
    u32 words[4], own = entry_offset(&piece->entry, lane), other = entry_offset(past, past_lane);
    if (!access->values) return false;
    access_catch_up(access);
    for (u32 word = 0; word * 4 < access->size; word++) words[word] = access->values[word][lane];
    u32 skip = MAX(own, other) - own, size = MIN(access->size, entry_size(past));
    return !memcmp(access->data + access->offsets[lane] + skip, (u8 *)words + skip, size);
}

static u64 byte_of_lane(const Piece *piece, u32 lane) {
    return piece->line * LINE_BYTES + entry_offset(&piece->entry, lane);
}

// Whether the lane follows a read of the bytes that has seen the write: a strong read, or with
// ACCESS_VOLATILE for `kind`, a volatile one.
static bool was_observed(Line *line, const Piece *piece, u32 lane, const Entry *write, u32 kind) {
    if (line_spilled(line) && line->settled[STRONG_READ] & entry_project(write, 0, false))
        return true;
    for (const Entry *read = line_reads(line); read < line_entries(line) + line->capacity; read++) {
        if (!(read->flags & kind) || !entries_overlap(read, write)) continue;
        FOR_EACH_BIT (reader, read->lanes)
            if (lanes_overlap(read, reader, &piece->entry, lane) &&
                warp_order_bond(piece->access->order, lane, entry_past(read), reader) == BOND_FULL)
                return true;
    }
    return false;
}

static RaceVerdict judge_strong(const Piece *piece, const Entry *past, Bond bond) {
    const Entry *now = &piece->entry;
    Level needed = detector_distance(piece->access->order->block->detector, now->warp, past->warp);
    if (MIN(entry_level(now), entry_level(past)) >= needed) return VERDICT_NONE;
    return bond == BOND_SEEN ? VERDICT_NO_ACQUIRE : VERDICT_NARROW_SCOPE;
}

// Whether a volatile store of data meets a thread that watches the word: then it was a flag after
// all. So is a word that the host watches.
static bool is_watched(const Piece *piece, const Entry *store, const Entry *other) {
    const Allocation *allocation = piece->access->object.allocation;
    if (entry_class(store) != WEAK_WRITE || !(store->flags & ACCESS_VOLATILE)) return false;
    if (entry_class(other) == STRONG_READ) return true;
    if (!(other->flags & ACCESS_VOLATILE && other->flags & ACCESS_WRITES)) return false;
    return other->flags & ACCESS_STRONG ||
           (!entry_is(store, ACCESS_UPDATES) && allocation &&
            (allocation->kind == MEMORY_PINNED || allocation->kind == MEMORY_REGISTERED));
}

// Both are volatile, and one at least is of data.
static RaceVerdict judge_volatiles(const Piece *piece, u32 lane, const Entry *past, u32 past_lane,
                                   Bond bond) {
    const Entry *now = &piece->entry;
    bool both_write = now->flags & past->flags & ACCESS_WRITES;
    bool both_update = entry_is(now, ACCESS_UPDATES) && entry_is(past, ACCESS_UPDATES);
    if (bond == BOND_MET) return VERDICT_NONE;
    if (both_write && both_update) return VERDICT_NONE; // the load before one of them tells
    if (both_write && changes_nothing(piece, lane, past, past_lane)) return VERDICT_SAME_VALUE;
    if (bond == BOND_SEEN) return VERDICT_NO_ACQUIRE;
    // Lanes that run in step lose an update only if one stores between another's load and store.
    if (past->warp == now->warp && !(both_update && !(past->flags & ACCESS_WRITES)))
        return VERDICT_VOLATILE_EXCHANGE;
    return both_update ? VERDICT_LOST_UPDATE : VERDICT_UNORDERED;
}

// A thread may read back a value that it and others all wrote.
static bool wrote_too(const Piece *piece, u32 lane, const Entry *past) {
    const void *word = word_name(piece->access->object.allocation, byte_of_lane(piece, lane));
    if (entry_class(past) != WEAK_WRITE) return false;
    return (past->warp == piece->entry.warp && !past->stride && past->lanes >> lane & 1 &&
            !entry_agent(past)) ||
           (past->flags & ENTRY_SAME_VALUE && *own_write(piece->access->order, word) == word);
}

// Triton fills the word that tcgen05.alloc wrote with a tile, as soon as it has been read.
static bool is_allocation(const Piece *piece, const Entry *past) {
    const Detector *detector = piece->access->order->block->detector;
    return detector->site_of(detector, entry_site(past))->allocates;
}

static RaceVerdict judge_lanes(Line *line, const Piece *piece, u32 lane, const Entry *past,
                               u32 past_lane) {
    const Entry *now = &piece->entry;
    u32 thread = piece_thread(piece, lane);
    Bond bond = warp_order_bond(piece->access->order, thread, entry_past(past), past_lane);
    // The first lane takes and gives up locks for the whole thread.
    if (UNLIKELY(detector_of(piece)->warps_are_threads) && past->warp != now->warp)
        bond = MAX(bond, warp_order_bond(piece->access->order, 0, entry_past(past), 0));
    if (bond == BOND_FULL && piece_crosses_proxy(piece, past) &&
        !warp_order_lane_holds(piece->access->order, thread, piece->access->fenced_part,
                               entry_past(past), past_lane) &&
        !is_allocation(piece, past))
        return VERDICT_NO_PROXY_FENCE;
    if (bond == BOND_FULL) return VERDICT_NONE;
    if (!(past->flags & ACCESS_WRITES) && bond != BOND_NONE && bond != BOND_SEEN)
        return VERDICT_NONE;
    if (now->flags & past->flags & ACCESS_STRONG) return judge_strong(piece, past, bond);
    if (is_watched(piece, now, past) || is_watched(piece, past, now)) return VERDICT_NONE;
    if (past->flags & ACCESS_WRITES && past->flags & (ACCESS_STRONG | ACCESS_VOLATILE) &&
        was_observed(line, piece, lane, past, ACCESS_STRONG))
        return VERDICT_NONE;
    // A volatile read goes past the caches, and so needs no acquire; nor does a store after it.
    if (bond == BOND_SEEN && now->flags & ACCESS_VOLATILE &&
        (!(now->flags & past->flags & ACCESS_WRITES) ||
         was_observed(line, piece, lane, past, ACCESS_VOLATILE)))
        return VERDICT_NONE;
    if (now->flags & past->flags & ACCESS_VOLATILE &&
        (now->flags & ACCESS_WRITES || !wrote_too(piece, lane, past)))
        return judge_volatiles(piece, lane, past, past_lane, bond);
    if (entry_class(past) == WEAK_WRITE) {
        if (entry_class(now) == WEAK_WRITE && changes_nothing(piece, lane, past, past_lane))
            return VERDICT_SAME_VALUE;
        if (!(now->flags & ACCESS_WRITES) && wrote_too(piece, lane, past)) return VERDICT_NONE;
    }
    if (bond == BOND_SEEN) return VERDICT_NO_ACQUIRE;
    return bond == BOND_MET ? VERDICT_SHUFFLE_BETWEEN : VERDICT_UNORDERED;
}

// Volatile stores of one value are what the programmer meant, and get no note.
static RaceVerdict worst_unsaid(const Entry *now) {
    return now->flags & ACCESS_VOLATILE ? VERDICT_SAME_VALUE : VERDICT_NONE;
}

// The lanes of `now` that touch bytes of `past`.
static u32 lanes_meeting(const Entry *past, const Entry *now) {
    u32 part = entry_part(now), met = entry_project(past, part, false) & now->mask, lanes = 0;
    if (!now->stride || met == now->mask) return now->lanes;
    u32 shift = part ? 0 : 2, unit = low_bits(entry_size(now) >> shift);
    if (!part && now->stride == 4)
        return now->lanes & (u32)(((u64)met << 32 | met) >> now->offset / 4);
    FOR_EACH_BIT (lane, now->lanes)
        lanes |= (u32)((met >> (entry_offset(now, lane) >> shift) % 32 & unit) != 0) << lane;
    return lanes;
}

// A launch that races does so again and again. Once that is known of two sites, their lanes need
// only be counted.
static bool judge_again(Piece *piece, const Entry *past) {
    const Entry *now = &piece->entry;
    WarpOrder *warp_order = piece->access->order;
    if ((past->flags | now->flags) & low_bits(ENTRY_SIZE_SHIFT) &
            ~(ACCESS_WRITES | ACCESS_READ_ONLY) ||
        piece->access->issuer || piece->access->fenced_part ||
        !is_unordered_outright(warp_order, past->warp, past->time))
        return false;
    u32 lanes = lanes_meeting(past, now);
    if (past->warp == now->warp) {
        // A lane that may meet only itself is left out, as is one that may read back its own store.
        if (!past->stride)
            lanes &=
                ~(past->flags & ACCESS_WRITES || !(past->lanes & (past->lanes - 1)) ? past->lanes
                                                                                    : 0);
        bool shifted = past->stride == now->stride && past->offset != now->offset &&
                       entry_size(past) == entry_size(now);
        u32 own = past->stride && !shifted ? past->lanes : 0;
        FOR_EACH_BIT (lane, lanes & own)
            if (lanes_overlap(past, lane, now, lane)) lanes &= ~(1U << lane);
        if (!lanes) return false;
    }
    piece->races_outright = true;
    return race_count_again(piece, past->warp, past->site, count_bits(lanes));
}

// Whether the entry's lanes have one address, and one bond with every lane of the piece.
static bool past_lanes_are_alike(const Piece *piece, const Entry *past) {
    const BlockOrder *block_order = piece->access->order->block;
    return !past->stride && past->warp != piece->entry.warp && !block_order->informed &&
           !block_order->detector->plain;
}

// Whether the piece's own lanes read one address together, with nothing to tell them apart since.
static bool is_own_common_read(const Piece *piece, const Entry *past) {
    const WarpOrder *warp_order = piece->access->order;
    return entry_same_shape(past, &piece->entry) && past->lanes == piece->entry.lanes &&
           !(past->flags & ACCESS_WRITES) && !warp_order->detailed && !piece->access->issuer &&
           !warp_order->block->informed && !warp_order->block->detector->plain;
}

// Given either, whether the lanes of the piece would all get one verdict.
static bool own_lanes_are_alike(Line *line, const Piece *piece) {
    const RaceAccess *access = piece->access;
    u32 lanes = piece->entry.lanes;
    if (piece->entry.stride || (line_spilled(line) && line->touched[STRONG_READ])) return false;
    for (u32 i = 0; !line_spilled(line) && i < line->reads; i++)
        if (line_reads(line)[i].flags & ACCESS_STRONG) return false;
    FOR_EACH_BIT (lane, access->values ? lanes : 0)
        if (!same_value(access, lane, lowest_bit(lanes))) return false;
    return true;
}

// Reports the worst verdict on a pair of their lanes.
static void judge_entry(Line *line, Piece *piece, const Entry *past) {
    if (is_one_openmp_thread(piece, past) || judge_again(piece, past)) return;
    Entry *now = &piece->entry;
    u32 count = 0, lanes = now->lanes;
    Race worst = {.verdict = VERDICT_NONE};
    bool alike = past_lanes_are_alike(piece, past);
    if ((alike || is_own_common_read(piece, past)) && own_lanes_are_alike(line, piece))
        lanes &= -lanes;
    u32 telling = alike ? past->lanes & -past->lanes : past->lanes;
    FOR_EACH_BIT (lane, lanes) {
        FOR_EACH_BIT (past_lane, lanes_near(past, now, lane) & telling) {
            if (!lanes_overlap(past, past_lane, now, lane)) continue;
            RaceVerdict verdict = judge_lanes(line, piece, lane, past, past_lane);
            if (verdict > worst.verdict) worst = (Race){verdict, piece, past, lane, past_lane};
            if (!verdict) continue;
            count++;
            break;
        }
    }
    if (lanes != now->lanes) count *= count_bits(now->lanes);
    if (worst.verdict == VERDICT_SAME_VALUE) now->flags |= ENTRY_SAME_VALUE;
    if (worst.verdict > worst_unsaid(now) && !triton_excuses(&worst)) race_report(&worst, count);
}

static void judge_read_only(const Piece *piece, const Entry *past) {
    const Entry *now = &piece->entry;
    if (!entries_overlap(past, now) || read_only_is_reported(piece, past)) return;
    FOR_EACH_BIT (lane, now->lanes) {
        FOR_EACH_BIT (past_lane, lanes_near(past, now, lane)) {
            if (!lanes_overlap(past, past_lane, now, lane) ||
                !warp_order_bond(piece->access->order, lane, entry_past(past), past_lane))
                continue;
            read_only_report(piece, lane, past, past_lane);
            return;
        }
    }
}

static inline bool may_race(const Piece *piece, const Entry *past) {
    const Entry *now = &piece->entry;
    if (!entries_overlap(past, now)) return false;
    if (piece_crosses_proxy(piece, past) &&
        !warp_order_holds(piece->access->order, piece->access->fenced_part, entry_past(past),
                          past->lanes))
        return true;
    if (entry_same_thread(past, now) && !entry_agent(past) && !piece->access->issuer) return false;
    if (now->flags & past->flags & ACCESS_STRONG && !entry_is_delicate(now) &&
        !entry_is_delicate(past))
        return false;
    if (entry_same_shape(past, now) && !entry_agent(past) && !piece->access->issuer) {
        // Each lane meets only itself, unless two of them are a whole line's worth of strides
        // apart.
        u32 lanes = now->lanes | past->lanes;
        if (now->stride ? lanes == now->lanes || lanes == past->lanes : !(lanes & (lanes - 1)))
            return false;
    }
    return !warp_order_follows(piece->access->order, entry_past(past), past->lanes);
}

static void judge_entries(Line *line, Piece *piece, const Entry *entries, u32 count) {
    for (u32 at = 0; at < count; at += NEAR_ENTRIES) {
        u64 near = entries_near(entries + at, MIN(count - at, NEAR_ENTRIES), 1, &piece->entry);
        for (; near; near &= near - 1) {
            const Entry *past = entries + at + __builtin_ctzll(near);
            if (may_race(piece, past)) judge_entry(line, piece, past);
            if (UNLIKELY(entry_is(past, ACCESS_READ_ONLY) ||
                         entry_is(&piece->entry, ACCESS_READ_ONLY)))
                judge_read_only(piece, past);
        }
    }
}

void line_judge(Line *line, Piece *piece, bool reads_too) {
    judge_entries(line, piece, line_entries(line), line->writes);
    // Such readers are judged against the write that brought the value.
    if (!reads_too || piece->entry.flags & ENTRY_SAME_VALUE) return;
    judge_entries(line, piece, line_reads(line), line->reads);
}

void piece_judge_itself(Piece *piece) {
    const Entry *now = &piece->entry;
    u32 first = lowest_bit(now->lanes), others = now->lanes & (now->lanes - 1);
    note_own_write(piece->access->order, piece->access->object.allocation,
                   byte_of_lane(piece, first));
    if (!others || entry_is(now, ACCESS_UPDATES)) return; // the loads before it tell
    if (is_one_openmp_thread(piece, now)) return;
    Race race = {VERDICT_SAME_VALUE, piece, now, lowest_bit(others), first};
    FOR_EACH_BIT (lane, others) {
        if (piece->access->values && same_value(piece->access, lane, first)) continue;
        race.verdict = VERDICT_UNORDERED;
        race.lane = lane;
        break;
    }
    if (race.verdict > worst_unsaid(now) && !is_watched(piece, now, now) && !triton_excuses(&race))
        race_report(&race, count_bits(others));
}
