#include "check/init/unwritten.h"

#include "check/init/history.h"
#include "check/words.h"

enum {
    LONG_GAP = 64, // too long for padding, unless it repeats
    SAMPLED_GAPS = 256,
    MOST_GAPS_IN_STRIDE = 32,
    LONG_ARRAY = 64,
};

static Origin origin_at(const Allocation *allocation, u64 offset) {
    u8 undefined;
    Origin origin = 0;
    defined_read(allocation, offset, 1, &undefined, &origin);
    return origin;
}

static u64 length_of(Range range) { return range.end - range.begin; }

// The distance at which most gaps end again: the size of a struct or the pitch of a row. 0 if none.
static u64 stride_of(const Range *gaps, size_t count, Range run) {
    if (count == 2 && 2 * (gaps[1].end - gaps[0].end) == length_of(run))
        return gaps[1].end - gaps[0].end;
    size_t from = count / 4;
    for (size_t step = 1; count > 2 && step <= MOST_GAPS_IN_STRIDE && from + step < count; step++) {
        u64 stride = gaps[from + step].end - gaps[from].end;
        size_t tried = 0, matched = 0;
        for (size_t i = 0, next = 0; gaps[i].end + stride <= gaps[count - 1].end; i++, tried++) {
            while (gaps[next].end < gaps[i].end + stride) next++;
            matched += gaps[next].end == gaps[i].end + stride;
        }
        if (matched >= 2 && matched * 4 >= tried * 3) return stride;
    }
    return 0;
}

// Whether one store of a kernel filled an array up to this gap at its edge: then it is an element.
static bool ends_array(const Allocation *allocation, const History *history, Range gap, Range run) {
    Range stored = history->stored;
    if (!history->store || history->many_stores || history->fills || length_of(stored) < LONG_ARRAY)
        return false;
    bool leads = gap.begin == run.begin && gap.end == stored.begin;
    bool trails = gap.end == run.end && gap.begin == stored.end;
    return (leads || trails) && !origin_at(allocation, gap.begin) &&
           range_is_empty(defined_next_gap(allocation, stored.begin, stored.end));
}

// The first gap of the run that is not padding; empty if there is none.
static Range find_missing(const Allocation *allocation, const History *history, Range run) {
    Range gaps[SAMPLED_GAPS];
    size_t count = 0;
    for (u64 at = run.begin; count < SAMPLED_GAPS; at = gaps[count++].end) {
        gaps[count] = defined_next_gap(allocation, at, run.end);
        if (range_is_empty(gaps[count])) break;
    }
    if (!count) return (Range){0, 0};
    // An empty struct has one byte, which nothing writes.
    if (length_of(gaps[0]) == length_of(run)) return length_of(run) > 1 ? run : (Range){0, 0};

    u64 stride = stride_of(gaps, count, run);
    for (Range gap = gaps[0]; !range_is_empty(gap);
         gap = defined_next_gap(allocation, gap.end, run.end)) {
        if (length_of(gap) >= (stride ? stride : LONG_GAP)) return gap;
        if (count <= 2 && ends_array(allocation, history, gap, run)) return gap;
    }
    return (Range){0, 0};
}

static void report_gap(Finding *finding, const Allocation *allocation, Range gap,
                       Occasion occasion) {
    History history = history_of(allocation);
    finding_at_occasion(finding, "call", occasion,
                        phrase("bytes %s to %s of the buffer hold no value",
                               words_number(gap.begin).text, words_number(gap.end - 1).text)
                            .text);
    finding_at_allocation(finding, allocation);
    if (!origin_add_first_read(finding, origin_at(allocation, gap.begin)))
        history_explain(finding, &history, allocation->size, gap.begin, 0);
    finding_string(finding, "space", "global");
    finding_number(finding, "object_size", (i64)allocation->size);
    finding_number(finding, "offset", (i64)gap.begin);
    finding_number(finding, "offset_last", (i64)gap.end - 1);
}

static bool report_computed(const Allocation *allocation, const Extents *bytes, Occasion occasion,
                            const char *what) {
    EXTENTS_EACH (run, bytes) {
        u64 offset = defined_find_computed(allocation, run.begin, run.end);
        if (offset == run.end) continue;
        origin_report_host_use(origin_at(allocation, offset), occasion, what, 1);
        return true;
    }
    return false;
}

void unwritten_check_download(const Allocation *allocation, const Extents *bytes,
                              Occasion occasion) {
    if (allocation->all_defined || report_computed(allocation, bytes, occasion, "the host")) return;
    History history = history_of(allocation);
    u64 key = hash_occasion(hash_occasion(FINDING_UNINITIALIZED, occasion), allocation->allocated);
    if (history.excused) return;
    EXTENTS_EACH (run, bytes) {
        Range gap = find_missing(allocation, &history, run);
        if (range_is_empty(gap)) continue;
        if (finding_repeat(key, 1)) return;
        Finding *finding = finding_new(FINDING_UNINITIALIZED, SEVERITY_WARNING,
                                       "%s copies %s to the host that were never written",
                                       occasion.call, words_count(length_of(gap), "byte").text);
        report_gap(finding, allocation, gap, occasion);
        finding_send(finding, key, 1);
        return;
    }
}

void unwritten_check_operand(const Allocation *allocation, const Extents *bytes, Occasion occasion,
                             const char *operand) {
    if (allocation->all_defined || report_computed(allocation, bytes, occasion, occasion.call))
        return;
    u64 key = hash_occasion(hash_occasion(FINDING_UNINITIALIZED, occasion), allocation->allocated);
    EXTENTS_EACH (run, bytes) {
        Range gap = defined_next_gap(allocation, run.begin, run.end);
        if (range_is_empty(gap)) continue;
        if (finding_repeat(key, 1)) return;
        Finding *finding = finding_new(FINDING_UNINITIALIZED, SEVERITY_ERROR,
                                       "%s reads %s, of which %s were never written", occasion.call,
                                       operand, words_count(length_of(gap), "byte").text);
        report_gap(finding, allocation, gap, occasion);
        finding_send(finding, key, 1);
        return;
    }
}

void unwritten_check_discard(const Allocation *allocation) {
    if (allocation->all_defined || !allocation->defined_detail) return;
    History history = history_of(allocation);
    if (history.excused || history.stored.end != allocation->size ||
        !history_filled_elements_for_bytes(&history, allocation->size, 0))
        return;
    u64 offset = defined_find_computed(allocation, history.filled.end, allocation->size);
    if (offset == history.filled.end) origin_report_unused(origin_at(allocation, offset));
}
