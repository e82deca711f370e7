// Lists for the lines that outgrow their two entries.
#include "check/race/line.h"

#include <string.h>

enum { MOST_ENTRIES = 1 << 16, SORTED_FROM = 128 };
#define MOST_SPILLED_BYTES (UINT64_C(2) << 30)

static int compare(u64 a, u64 b) { return (a > b) - (a < b); }

static int by_shape(const Entry *a, const Entry *b) {
    int order = compare((u64)a->warp << 32 | a->lanes, (u64)b->warp << 32 | b->lanes);
    if (order) return order;
    return compare((u64)a->mask << 32 | (u32)a->flags << 16 | a->offset << 8 | a->stride,
                   (u64)b->mask << 32 | (u32)b->flags << 16 | b->offset << 8 | b->stride);
}

static int by_shape_then_latest(const void *left, const void *right) {
    const Entry *a = left, *b = right;
    int order = by_shape(a, b);
    return order ? order : compare(b->time, a->time);
}

// Of the times that the same threads made the same access, only the last matters.
static u32 drop_repeats(Entry *entries, u32 count) {
    u32 kept = 0;
    qsort(entries, count, sizeof(Entry), by_shape_then_latest);
    for (u32 i = 0; i < count; i++)
        if (!kept || by_shape(&entries[kept - 1], &entries[i])) entries[kept++] = entries[i];
    return kept;
}

static void thin_out(Line *line) {
    Entry *reads = line_reads(line);
    line->writes = drop_repeats(line->many, line->writes);
    line->reads = drop_repeats(reads, line->reads);
    memmove(line_reads(line), reads, line->reads * sizeof(Entry));
}

void line_grow(Line *line, Spills *spills, Detector *detector) {
    u32 capacity = line->capacity * (line_spilled(line) ? 2 : 4);
    Entry *entries = spills_take(spills, list_class(capacity), capacity * sizeof(Entry),
                                 &detector->spilled_bytes);
    memcpy(entries, line_entries(line), line->writes * sizeof(Entry));
    memcpy(entries + capacity - line->reads, line_reads(line), line->reads * sizeof(Entry));
    if (line_spilled(line)) {
        spills_give_back(spills, list_class(line->capacity), line->many);
    } else {
        memset(line->few, 0, sizeof line->few);
        for (u32 i = 0; i < line->writes; i++) line_summarise(line, &entries[i]);
        for (u32 i = 1; i <= line->reads; i++) line_summarise(line, &entries[capacity - i]);
    }
    line->many = entries;
    line->capacity = capacity;
}

bool line_make_room(Line *line, Spills *spills, Detector *detector, bool needed) {
    if (line->capacity >= SORTED_FROM && !line->lost) {
        thin_out(line);
        if (line->writes + line->reads <= line->capacity / 4 * 3) return true;
    }
    bool full = line->capacity >= MOST_ENTRIES ||
                (line->capacity >= SORTED_FROM &&
                 __atomic_load_n(&detector->spilled_bytes, __ATOMIC_RELAXED) > MOST_SPILLED_BYTES);
    if (full) {
        if (line->writes + line->reads < line->capacity) return true;
        if (!needed) return false;
        // A plain write is worth more than any one read or atomic.
        Entry *victim = line->reads ? line_reads(line) : &line->many[line->writes - 1];
        line->lost |= entry_project(victim, 0, false);
        *(line->reads ? &line->reads : &line->writes) -= 1;
        return true;
    }
    line_grow(line, spills, detector);
    return true;
}

static bool entry_is_sound(const Line *line, const Entry *entry, bool among_writes) {
    u32 part = entry_part(entry), words = entry_project(entry, 0, false);
    if (!entry->mask || !entry->lanes || part > LINE_BYTES / PART_BYTES) return false;
    if (entry->offset >= LINE_BYTES || entry->stride >= LINE_BYTES) return false;
    if (entry_size(entry) < 4 && !part) return false;
    if (among_writes != !!(entry->flags & ACCESS_WRITES)) return false;
    // The summaries may say too much, but never too little.
    return !line_spilled(line) || (!(words & ~line->touched[entry_class(entry)]) &&
                                   (line->delicate || !entry_is_delicate(entry)));
}

bool line_is_sound(Line *line) {
    if (line_has_ladder(line)) return line->ladder.count > 1;
    if (line_has_table(line)) return line->cell_shift <= 2 && line->depth;
    if (line->capacity < INLINE_ENTRIES || line->capacity > MOST_ENTRIES ||
        line->capacity & (line->capacity - 1) || line->writes + line->reads > line->capacity)
        return false;
    for (u32 i = 0; i < line->writes; i++)
        if (!entry_is_sound(line, line_entries(line) + i, true)) return false;
    for (u32 i = 0; i < line->reads; i++)
        if (!entry_is_sound(line, line_reads(line) + i, false)) return false;
    return true;
}
