// A cell keeps the same accesses as entries would (race.c), so both forms find the same races.
#include "check/race/table.h"
#include "check/race/report.h"

#include <string.h>

enum { DEEPEST = 8, FIRST_SPILL_CLASS = 8, LARGEST_CELL = 4 };

static bool same_thread(Imprint a, Imprint b) { return !((a ^ b) & IMPRINT_THREAD); }

static u32 cell_count(const Line *line) { return LINE_BYTES >> line->cell_shift; }
static size_t table_bytes(const Line *line) {
    return line->depth * cell_count(line) * sizeof(Imprint);
}
static u32 spill_class(const Line *line) {
    return FIRST_SPILL_CLASS + lowest_bit((u32)table_bytes(line));
}

static void take_imprints(Line *line, Spills *spills, Detector *detector, u32 cell_shift,
                          u32 depth) {
    line->cell_shift = (u8)cell_shift;
    line->depth = (u8)depth;
    line->imprints =
        spills_take(spills, spill_class(line), table_bytes(line), &detector->spilled_bytes);
    memset(line->imprints, 0, table_bytes(line));
}

// Makes the cells smaller, or adds rows.
static void reshape(Line *line, Spills *spills, Detector *detector, u32 cell_shift, u32 depth) {
    Imprint *old = line->imprints;
    u32 split = line->cell_shift - cell_shift, class = spill_class(line);
    size_t bytes = table_bytes(line);
    take_imprints(line, spills, detector, cell_shift, depth);
    if (split)
        for (size_t i = 0; i < bytes / sizeof(Imprint) << split; i++)
            line->imprints[i] = old[i >> split];
    else
        memcpy(line->imprints, old, bytes);
    spills_give_back(spills, class, old);
}

// The largest cell that the entry fills wherever it touches one.
static u32 cell_size_for(const Entry *entry) {
    if (!entry_part(entry)) return LARGEST_CELL;
    return entry_size(entry) > 1 && !((entry->mask ^ entry->mask >> 1) & 0x55555555) ? 2 : 1;
}

// False if some cell would be too deep.
static bool enter_entry(Line *line, Spills *spills, Detector *detector, const Entry *entry) {
    u32 part = entry_part(entry), start = part ? (part - 1) * PART_BYTES : 0, shift = part ? 0 : 2;
    u32 cells = cell_count(line), step = 1U << line->cell_shift;
    Imprint imprint = imprint_of_entry(entry);
    FOR_EACH_BIT (lane, entry->lanes) {
        u32 begin = entry_offset(entry, lane);
        for (u32 at = begin; at < begin + entry_size(entry); at += step) {
            if (!(entry->mask >> ((at - start) >> shift) & 1)) continue;
            u32 cell = at >> line->cell_shift, row = 0;
            while (row < line->depth && line->imprints[row * cells + cell]) row++;
            if (row == DEEPEST) return false;
            if (row == line->depth) reshape(line, spills, detector, line->cell_shift, row * 2);
            line->imprints[row * cells + cell] = imprint | lane << IMPRINT_LANE_SHIFT;
        }
    }
    return true;
}

static const Entry *nth_entry(Line *line, u32 i) {
    return i < line->writes ? line_entries(line) + i : line_reads(line) + (i - line->writes);
}

bool table_make(Line *line, Spills *spills, Detector *detector, u32 size) {
    u32 count = line->writes + line->reads;
    if (line_spilled(line) && line->lost) return false;
    size = MIN(size, LARGEST_CELL);
    for (u32 i = 0; i < count; i++) {
        const Entry *entry = nth_entry(line, i);
        if (!imprint_of_entry(entry) || (!entry->stride && count_bits(entry->lanes) > DEEPEST / 2))
            return false;
        size = MIN(size, cell_size_for(entry));
    }
    Line table;
    take_imprints(&table, spills, detector, lowest_bit(size), 1);
    for (u32 i = 0; i < count; i++) {
        if (enter_entry(&table, spills, detector, nth_entry(line, i))) continue;
        spills_give_back(spills, spill_class(&table), table.imprints);
        return false;
    }
    if (line_spilled(line)) spills_give_back(spills, list_class(line->capacity), line->many);
    line->imprints = table.imprints;
    line->cell_shift = table.cell_shift;
    line->depth = table.depth;
    line->settled_bytes[0] = line->settled_bytes[1] = line->settled_kind = 0;
    __atomic_store_n(&line->capacity, IN_TABLE, __ATOMIC_RELEASE);
    return true;
}

// That of bytes [begin, end), which all have this imprint and lie in one part.
static Entry entry_of_imprint(Imprint imprint, u32 begin, u32 end, bool in_words) {
    u32 size = imprint_size(imprint), part = in_words ? 0 : begin / PART_BYTES + 1;
    if (begin / size != (end - 1) / size) size = in_words ? LINE_BYTES : PART_BYTES;
    if (part) size = MIN(size, PART_BYTES);
    return (Entry){.mask = in_words ? low_bits((end - begin) / 4) << begin / 4
                                    : low_bits(end - begin) << begin % PART_BYTES,
                   .lanes = 1U << imprint_lane(imprint),
                   .warp = imprint_warp(imprint),
                   .time = imprint_time(imprint),
                   .site = imprint_site(imprint),
                   .flags = (u16)(imprint_flags(imprint) | lowest_bit(size) << ENTRY_SIZE_SHIFT |
                                  part << ENTRY_PART_SHIFT),
                   .offset = (u8)(begin / size * size)};
}

static void append_row(Line *line, Spills *spills, Detector *detector, const Imprint *row,
                       u32 shift) {
    u32 step = 1U << shift;
    for (u32 begin = 0, end; begin < LINE_BYTES; begin = end) {
        Imprint imprint = row[begin >> shift];
        for (end = begin + step; end % PART_BYTES && row[end >> shift] == imprint;) end += step;
        if (!imprint) continue;
        Entry entry = entry_of_imprint(imprint, begin, end,
                                       imprint_size(imprint) >= 4 && !((begin | end) % 4));
        if (line->writes + line->reads == line->capacity) line_grow(line, spills, detector);
        line_append(line, &entry);
    }
}

static void unsettle(Line *line, Detector *detector) {
    if (!(line->settled_bytes[0] | line->settled_bytes[1])) return;
    for (u32 i = 0; i < COUNT_OF(line->settled_bytes); i++)
        __atomic_store_n(&line->settled_bytes[i], 0, __ATOMIC_RELAXED);
    if (line->settled_kind == IMPRINT_ATOMIC)
        __atomic_fetch_add(&detector->unsettlings, 1, __ATOMIC_RELEASE);
}

void table_unmake(Line *line, Spills *spills, Detector *detector) {
    unsettle(line, detector);
    Line old = *line;
    line->writes = line->reads = 0;
    __atomic_store_n(&line->capacity, INLINE_ENTRIES, __ATOMIC_SEQ_CST);
    line_grow(line, spills, detector);
    for (u32 row = 0; row < old.depth; row++)
        append_row(line, spills, detector, old.imprints + row * cell_count(&old), old.cell_shift);
    spills_give_back(spills, spill_class(&old), old.imprints);
}

ALWAYS_INLINE bool is_behind(const Piece *piece, Imprint past, Imprint now) {
    return same_thread(past, now) ||
           (!piece->late && warp_order_follows(piece->access->order,
                                               (Past){imprint_warp(past), imprint_time(past), 0},
                                               1U << imprint_lane(past)));
}

// Whether the two may be one cell's imprints with no word from judge.c or read_only.c.
ALWAYS_INLINE bool can_follow(const Piece *piece, Imprint past, Imprint now) {
    ImprintKind a = imprint_kind(past), b = imprint_kind(now);
    if (a == IMPRINT_READ_ONLY || b == IMPRINT_READ_ONLY)
        return (a == IMPRINT_READ || a == IMPRINT_READ_ONLY) &&
               (b == IMPRINT_READ || b == IMPRINT_READ_ONLY);
    return (a == b && a != IMPRINT_WRITE) || is_behind(piece, past, now);
}

// Whether they make a race that has been reported, and so need only be counted.
static bool race_again(const Piece *piece, Imprint past, Imprint now, bool counts) {
    WarpOrder *warp_order = piece->access->order;
    return imprint_kind(past) <= IMPRINT_WRITE && imprint_kind(now) <= IMPRINT_WRITE &&
           !piece->late &&
           is_unordered_outright(warp_order, imprint_warp(past), imprint_time(past)) &&
           race_count_again(piece, imprint_warp(past), imprint_site(past), counts);
}

// How widely some reads or atomics of one kind are spread. Two of them stand for any number more
// that lie within that spread, as long as nothing can order some of those and not others.
typedef enum Spread { SPREAD_NONE, SPREAD_LANES, SPREAD_WARPS, SPREAD_CLUSTERS } Spread;

static Spread spread_of(const BlockOrder *block_order, Imprint a, Imprint b, Imprint now) {
    const Detector *detector = block_order->detector;
    Level distance = detector_distance(detector, imprint_warp(a), imprint_warp(b));
    if (distance == LEVEL_DEVICE) return detector->far_hand_offs ? SPREAD_NONE : SPREAD_CLUSTERS;
    if (distance != LEVEL_BLOCK || detector->near_hand_offs ||
        imprint_warp(a) >> detector->warp_shift != block_order->number ||
        MIN(imprint_time(a), imprint_time(b)) < block_order->barrier_time)
        return SPREAD_NONE;
    if (imprint_warp(a) != imprint_warp(b)) return SPREAD_WARPS;
    bool alike = !(((a ^ now) | (b ^ now)) >> IMPRINT_WARP_SHIFT);
    return alike && detector->lanes_stay_apart ? SPREAD_LANES : SPREAD_NONE;
}

static void settle(Line *line, Spills *spills, u32 cell, ImprintKind kind) {
    spills->has_settled = true;
    u32 at = cell << line->cell_shift;
    if (line->settled_kind && line->settled_kind != kind) return;
    __atomic_store_n(&line->settled_kind, kind, __ATOMIC_RELAXED);
    __atomic_store_n(&line->settled_bytes[at / 64],
                     line->settled_bytes[at / 64] | (u64)low_bits(1U << line->cell_shift)
                                                        << at % 64,
                     __ATOMIC_RELEASE);
}

static bool add_to_cell(Line *line, Spills *spills, const Piece *piece, Imprint now, u32 cell,
                        bool *counted) {
    const BlockOrder *block_order = piece->access->order->block;
    ImprintKind kind = imprint_kind(now);
    Imprint kept[DEEPEST + 1], first = 0;
    u32 cells = cell_count(line), count = 0, rows = 0;
    Spread spread = SPREAD_NONE;
    bool races = false;
    for (Imprint past; rows < line->depth && (past = line->imprints[rows * cells + cell]); rows++) {
        if (!can_follow(piece, past, now)) {
            if (!race_again(piece, past, now, !*counted)) return false;
            races = *counted = true;
        }
        if (kind == IMPRINT_WRITE) continue;
        if (imprint_kind(past) == kind) {
            // Of reads by the read-only path, the first is the one that the compiler may have
            // moved.
            if (kind == IMPRINT_READ_ONLY && same_thread(past, now) &&
                imprint_time(past) == imprint_time(now))
                return true;
            if (piece->access->exchanges || is_behind(piece, past, now)) continue;
            for (u32 i = 0; first && i < count; i++)
                if (imprint_kind(kept[i]) == kind)
                    spread = MAX(spread, spread_of(block_order, kept[i], past, now));
            first = first ? first : past;
        }
        kept[count++] = past;
    }
    if (!spread) kept[count++] = now;
    if (count > DEEPEST) return false;
    if (count > line->depth)
        reshape(line, spills, block_order->detector, line->cell_shift, line->depth * 2U);
    for (u32 row = 0; row < MAX(rows, count); row++)
        line->imprints[row * cells + cell] = row < count ? kept[row] : 0;
    if (piece->access->exchanges || races)
        unsettle(line, block_order->detector);
    else if (spread == SPREAD_CLUSTERS ||
             (first && spread_of(block_order, first, now, now) == SPREAD_CLUSTERS && !spread))
        settle(line, spills, cell, kind);
    return true;
}

bool table_add(Line *line, Spills *spills, const Piece *piece, Imprint imprint, u32 at) {
    u32 size = imprint_size(imprint);
    bool counted = false;
    if (size < 1U << line->cell_shift)
        reshape(line, spills, piece->access->order->block->detector, lowest_bit(size), line->depth);
    for (u32 cell = at >> line->cell_shift; cell < (at + size) >> line->cell_shift; cell++)
        if (!add_to_cell(line, spills, piece, imprint, cell, &counted)) return false;
    return true;
}
