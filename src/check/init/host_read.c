#include "check/init/host_read.h"

#include "check/init/history.h"
#include "check/init/shortfall.h"
#include "check/words.h"

enum { LONG_GAP = 64, LONG_BUFFER = 256, MOST_GAPS = 16, WINDOW = 2 * PAGE_BYTES };

// Of an undefined byte that a kernel stored; 0 for one that nothing wrote.
static Origin origin_of_byte(const Allocation *allocation, u64 offset) {
    u8 undefined;
    Origin origin = 0;
    defined_read(allocation, offset, 1, &undefined, &origin);
    return origin;
}

// Whether it is more than a struct's padding.
static bool holds_element(const Allocation *allocation, Range gap, bool is_first) {
    u64 length = gap.end - gap.begin;
    bool ends_array = is_first && gap.end == allocation->size && allocation->size >= LONG_BUFFER;
    return length >= LONG_GAP || length == allocation->size || ends_array;
}

static Shortfall find_shortfall(const Allocation *allocation, const History *history) {
    Extents whole = {.limit = allocation->size};
    extents_add(&whole, (Range){0, allocation->size});
    extents_settle(&whole);
    Shortfall shortfall = shortfall_find(allocation, history, &whole);
    extents_free(&whole);
    return shortfall;
}

// It looks at a few gaps near the first, so that a launch costs little more.
Range host_read_suspects(Allocation *allocation) {
    defined_refresh(allocation);
    if (allocation->all_defined) return (Range){0, 0};
    History history = history_of(allocation);
    if (history.excused) return (Range){0, 0};
    u64 at = allocation->defined_lines * LINE_BYTES;
    for (u32 gaps = 0; gaps < MOST_GAPS && at < allocation->size;) {
        u64 end = MIN(at + WINDOW, allocation->size);
        Range gap = defined_next_gap(allocation, at, end);
        at = gap.end;
        if (range_is_empty(gap)) continue;
        if (gap.end == end)
            gap.end =
                defined_next_gap(allocation, gap.begin, MIN(end + LONG_GAP, allocation->size)).end;
        if (!holds_element(allocation, gap, !gaps++)) continue;
        // The rest of a pinned buffer is often for the host's own input and output.
        if (allocation->kind == MEMORY_PINNED && !origin_of_byte(allocation, gap.begin)) break;
        return (Range){gap.begin, gap.end > end ? allocation->size : gap.end};
    }
    Shortfall shortfall = find_shortfall(allocation, &history);
    if (shortfall.kind <= SHORTFALL_PART_BLOCK) return (Range){0, 0};
    return defined_next_gap(allocation, shortfall.offset, allocation->size);
}

// A copy of a whole buffer may well take an unused part along, so it counts only with a cause.
void host_read_check(const Allocation *allocation, const HostAccess *access) {
    u64 offset = access->address - allocation->base;
    Range bytes = {offset, MIN(offset + access->size, allocation->size)};
    Range gap = defined_next_gap(allocation, bytes.begin, bytes.end);
    if (range_is_empty(gap) || (access->is_scalar && !range_covers(gap, bytes))) return;
    Origin origin = origin_of_byte(allocation, gap.begin);
    History history = history_of(allocation);
    Shortfall shortfall = origin ? (Shortfall){0} : find_shortfall(allocation, &history);
    if (!origin && !access->is_scalar && shortfall.kind <= SHORTFALL_PART_BLOCK) return;
    StackId stack = host_access_stack(access);
    u64 key = hash_occasion(hash_mix(FINDING_UNINITIALIZED, stack), allocation->allocated);
    if (finding_repeat(key, 1)) return;
    Severity severity = shortfall.kind > SHORTFALL_PART_BLOCK ? SEVERITY_ERROR : SEVERITY_WARNING;
    Finding *finding = finding_new(
        FINDING_UNINITIALIZED, severity, "the host reads a part of %s %s",
        access->is_scalar ? MARK_NAME(0, "a buffer") : "a buffer",
        origin ? "where a kernel stored a value that was never written" : "that was never written");
    finding_at_host(finding, "use", stack, "byte %s holds no value", words_number(gap.begin).text);
    finding_at_allocation(finding, allocation);
    if (shortfall.kind)
        shortfall_explain(finding, &shortfall, &history.writer);
    else if (!origin_add_first_read(finding, origin))
        history_explain(finding, &history, allocation->size, gap.begin, 0);
    finding_string(finding, "space", "global");
    finding_number(finding, "object_size", (i64)allocation->size);
    finding_number(finding, "offset", (i64)gap.begin);
    finding_send(finding, key, 1);
}
