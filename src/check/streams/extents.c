#include "check/streams/extents.h"

#include "memory/zeroed.h"

enum { FEW_RANGES = 256, MOST_RANGES = 1 << 16, BYTES_PER_RANGE = 1024 };

int range_order(const void *a, const void *b) {
    u64 left = ((const Range *)a)->begin, right = ((const Range *)b)->begin;
    return (left > right) - (left < right);
}

static void turn_into_bits(Extents *set) {
    set->bits = zeroed_require(bits_bytes(set->limit), DENSITY_SPARSE);
    VEC_EACH (range, &set->ranges) bits_set(set->bits, range->begin, range->end);
    VEC_FREE(&set->ranges);
    set->settled = 0;
}

void extents_settle(Extents *set) {
    Range *ranges = set->ranges.items;
    if (set->settled < set->ranges.count) {
        qsort(ranges, set->ranges.count, sizeof *ranges, range_order);
        size_t last = 0;
        for (size_t i = 1; i < set->ranges.count; i++) {
            if (ranges[i].begin <= ranges[last].end)
                ranges[last].end = MAX(ranges[last].end, ranges[i].end);
            else
                ranges[++last] = ranges[i];
        }
        set->settled = set->ranges.count = last + 1;
    }
    if (set->settled > MIN(FEW_RANGES + set->limit / BYTES_PER_RANGE, (u64)MOST_RANGES))
        turn_into_bits(set);
}

void extents_add(Extents *set, Range range) {
    if (range_is_empty(range)) return;
    set->hull = range_hull(set->hull, range);
    if (set->bits) {
        bits_set(set->bits, range.begin, range.end);
        return;
    }
    Range *last = set->ranges.count ? &VEC_LAST(&set->ranges) : NULL;
    if (last && range.begin >= last->begin && range.begin <= last->end) {
        last->end = MAX(last->end, range.end);
        return;
    }
    VEC_PUSH(&set->ranges, range);
    if (set->ranges.count <= 2 * set->settled + FEW_RANGES) return;
    // Ranges that keep joining stay few, but sorting them again and again costs more than bits.
    if ((set->sorted += set->ranges.count) > FEW_RANGES * 4 + set->limit / BYTES_PER_RANGE)
        turn_into_bits(set);
    else
        extents_settle(set);
}

void extents_add_many(Extents *set, const Range *ranges, size_t count) {
    const Range *range = ranges, *end = ranges + count;
    while (range < end && !set->bits) extents_add(set, *range++);
    Range hull = set->hull;
    for (u64 *bits = set->bits; range < end; range++) {
        hull = (Range){MIN(hull.begin, range->begin), MAX(hull.end, range->end)};
        if (range->begin / 64 == (range->end - 1) / 64)
            bits[range->begin / 64] |= ~UINT64_C(0) >> (64 - (range->end - range->begin))
                                                           << range->begin % 64;
        else
            bits_set(bits, range->begin, range->end);
    }
    set->hull = hull;
}

void extents_add_all(Extents *set, const Extents *other) {
    EXTENTS_EACH (run, other) extents_add(set, run);
}

void extents_free(Extents *set) {
    VEC_FREE(&set->ranges);
    if (set->bits) zeroed_free(set->bits, bits_bytes(set->limit), DENSITY_SPARSE);
    *set = (Extents){.limit = set->limit};
}

Range extents_next(const Extents *set, u64 from) {
    u64 end = set->hull.end;
    if (from >= end) return (Range){end, end};
    if (set->bits) {
        u64 begin = bits_find(set->bits, MAX(from, set->hull.begin), end, true);
        return (Range){begin, bits_find(set->bits, begin, end, false)};
    }
    size_t low = 0, high = set->ranges.count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (set->ranges.items[middle].end <= from)
            low = middle + 1;
        else
            high = middle;
    }
    return range_common(set->ranges.items[low], (Range){from, end});
}

Range extents_first_common(const Extents *a, const Extents *b) {
    Range both = range_common(a->hull, b->hull);
    if (range_is_empty(both)) return both;
    Range left = extents_next(a, both.begin), right = extents_next(b, both.begin);
    while (!range_is_empty(left) && !range_is_empty(right)) {
        if (left.end <= right.begin)
            left = extents_next(a, right.begin);
        else if (right.end <= left.begin)
            right = extents_next(b, left.begin);
        else
            return range_common(left, right);
    }
    return (Range){0, 0};
}

bool extents_cover(const Extents *outer, const Extents *inner) {
    if (!range_covers(outer->hull, inner->hull)) return false;
    Range around = {0, 0};
    EXTENTS_EACH (run, inner) {
        if (run.begin >= around.end) around = extents_next(outer, run.begin);
        if (!range_covers(around, run)) return false;
    }
    return true;
}
