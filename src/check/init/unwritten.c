#include "check/init/unwritten.h"

#include "check/init/history.h"
#include "check/init/pitch.h"
#include "check/init/shortfall.h"
#include "check/words.h"
#include "finding/question.h"

enum {
    LONG_GAP = 64, // too long for padding, unless it repeats
    SAMPLED_GAPS = 256,
    MOST_GAPS_IN_STRIDE = 32,
    LONG_ARRAY = 64,
    LARGEST_ELEMENT = 64,
    FEWEST_ELEMENTS = 3,
    LONG_STRIDE = 128, // longer than most structs
};

static Origin origin_at(const Allocation *allocation, u64 offset) {
    u8 undefined;
    Origin origin = 0;
    defined_read(allocation, offset, 1, &undefined, &origin);
    // An operator that only moves unwritten elements is like a copy, and no sign of a fault.
    return !(origin & ORIGIN_COMPUTED) && origin_is_operators(origin) ? 0 : origin;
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

// Whether a kernel stored the gap, having loaded nothing but undefined bytes. Padding is loaded
// with the members beside it, or in small pieces, and comes again with each struct.
static bool is_stored_element(const Allocation *allocation, Range gap, u64 stride) {
    u32 size = origin_access_size(origin_at(allocation, gap.begin));
    if (!size || length_of(gap) < (size < sizeof(u32) ? sizeof(u64) : size)) return false;
    return stride ? stride >= LONG_STRIDE
                  : allocation->size >= LONG_ARRAY || length_of(gap) > sizeof(u32);
}

// The first gap of the run that is not padding; empty if there is none. One that a kernel stored
// goes before any other.
static Range find_missing(const Allocation *allocation, const History *history, Range run) {
    Range gaps[SAMPLED_GAPS], missing = {0, 0};
    size_t count = 0;
    for (u64 at = run.begin; count < SAMPLED_GAPS; at = gaps[count++].end) {
        gaps[count] = defined_next_gap(allocation, at, run.end);
        if (range_is_empty(gaps[count])) break;
    }
    if (!count) return missing;
    // An empty struct has one byte, which nothing writes.
    if (length_of(gaps[0]) == length_of(run)) return length_of(run) > 1 ? run : missing;

    u64 stride = stride_of(gaps, count, run);
    for (Range gap = gaps[0]; !range_is_empty(gap);
         gap = defined_next_gap(allocation, gap.end, run.end)) {
        bool is_long = length_of(gap) >= (stride ? stride : LONG_GAP);
        if (is_long ? origin_at(allocation, gap.begin) : is_stored_element(allocation, gap, stride))
            return gap;
        if (range_is_empty(missing) &&
            (is_long || (count <= 2 && ends_array(allocation, history, gap, run))))
            missing = gap;
    }
    return missing;
}

static void locate_gap(Finding *finding, const Allocation *allocation, Range gap,
                       Occasion occasion) {
    finding_at_occasion(finding, "call", occasion,
                        phrase("bytes %s to %s of the buffer hold no value",
                               words_number(gap.begin).text, words_number(gap.end - 1).text)
                            .text);
    finding_at_allocation(finding, allocation);
    finding_string(finding, "space", "global");
    finding_number(finding, "object_size", (i64)allocation->size);
    finding_number(finding, "offset", (i64)gap.begin);
    finding_number(finding, "offset_last", (i64)gap.end - 1);
}

static void explain_gap(Finding *finding, const Allocation *allocation, Range gap) {
    History history = history_of(allocation);
    if (!origin_add_first_read(finding, origin_at(allocation, gap.begin)))
        history_explain(finding, &history, allocation->size, gap.begin, 0);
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

static u64 count_unwritten(const Allocation *allocation, const Extents *bytes) {
    u64 count = 0;
    EXTENTS_EACH (run, bytes)
        for (Range gap = defined_next_gap(allocation, run.begin, run.end); !range_is_empty(gap);
             gap = defined_next_gap(allocation, gap.end, run.end))
            count += length_of(gap);
    return count;
}

// A header of one word is no count of elements, and a kernel that keeps to the filled part knows of
// it.
static bool was_filled_short(const History *history, u64 size, Range gap) {
    u64 end = history->filled.end;
    return history_filled_elements_for_bytes(history, size, 0) && gap.begin >= end &&
           end > sizeof(u64) && (!history->store || history->stored.end > end);
}

// What a download has of unwritten bytes, and how bad that is.
typedef struct Omission {
    Range gap;
    Severity severity;
    Shortfall shortfall;
    bool ignores_pitch;
} Omission;

static Omission find_omission(const Allocation *allocation, const History *history,
                              const Extents *bytes) {
    // A kernel may have had nothing to write, but a buffer that none was given is the wrong one.
    bool untouched = !history->store && !history->fills && !history->passed;
    Omission found = {.severity = untouched ? SEVERITY_WARNING : SEVERITY_NOTE};
    bool any = false;
    EXTENTS_EACH (run, bytes) {
        Range first = defined_next_gap(allocation, run.begin, run.end);
        if (!any && !range_is_empty(first) && pitch_spoils_download(allocation, history, bytes))
            return (Omission){first, SEVERITY_ERROR, .ignores_pitch = true};
        any |= !range_is_empty(first);
        Range gap = find_missing(allocation, history, run);
        if (range_is_empty(gap)) continue;
        if (was_filled_short(history, allocation->size, gap))
            return (Omission){gap, .severity = SEVERITY_ERROR};
        if (origin_at(allocation, gap.begin) && found.severity == SEVERITY_NOTE)
            found = (Omission){gap, .severity = SEVERITY_WARNING};
        if (range_is_empty(found.gap)) found.gap = gap;
    }
    Shortfall shortfall = any ? shortfall_find(allocation, history, bytes) : (Shortfall){0};
    if (!shortfall.kind) return found;
    return (Omission){defined_next_gap(allocation, shortfall.offset, bytes->hull.end),
                      shortfall.kind == SHORTFALL_PART_BLOCK ? SEVERITY_WARNING : SEVERITY_ERROR,
                      .shortfall = shortfall};
}

void unwritten_check_download(Allocation *allocation, const Extents *bytes, Occasion occasion) {
    if (allocation->all_defined || report_computed(allocation, bytes, occasion, "the host")) return;
    History history = history_of(allocation);
    if (history.excused) return;
    Omission omission = find_omission(allocation, &history, bytes);
    u64 key = hash_occasion(hash_occasion(FINDING_UNINITIALIZED, occasion), allocation->allocated);
    key = hash_mix(key, omission.severity);
    if (range_is_empty(omission.gap)) return;
    if (omission.shortfall.kind) history_blame_launch(allocation, key, omission.shortfall.offset);
    if (finding_repeat(key, 1)) return;
    Finding *finding =
        finding_new(FINDING_UNINITIALIZED, omission.severity,
                    "%s copies %s to the host that were never written", occasion.call,
                    words_count(count_unwritten(allocation, bytes), "byte").text);
    locate_gap(finding, allocation, omission.gap, occasion);
    if (omission.shortfall.kind) {
        shortfall_explain(finding, &omission.shortfall, &history.writer);
    } else if (omission.ignores_pitch) {
        pitch_explain_download(finding, allocation, &history);
    } else if (omission.severity != SEVERITY_NOTE) {
        explain_gap(finding, allocation, omission.gap);
    } else {
        history_show_writer(finding, &history, allocation->size);
        finding_help(finding, "this is harmless if the host reads only what was written. "
                              "Otherwise write every element, or clear the buffer with cudaMemset");
    }
    finding_send(finding, key, 1);
}

void unwritten_check_size(const Allocation *allocation, u64 size, Occasion occasion) {
    u64 ratio = allocation->size / size;
    if (ratio > LARGEST_ELEMENT || (ratio != 2 && ratio % 4) || ratio * size != allocation->size ||
        size < FEWEST_ELEMENTS || occasion.place)
        return;
    u64 key = hash_occasion(hash_mix(FINDING_UNINITIALIZED, ratio), occasion);
    if (finding_repeat(key, 1) || stack_script(occasion.stack)) return;
    Finding *finding = finding_new(
        FINDING_UNINITIALIZED, SEVERITY_NOTE,
        "%s copies only %s of %s back, so the rest of the results never reach the host",
        occasion.call, words_number(size).text, words_count(allocation->size, "byte").text);
    finding_at_occasion(finding, "call", occasion,
                        phrase("this copies %s", words_count(size, "byte").text).text);
    finding_at_allocation(finding, allocation);
    finding_string(finding, "cause", "elements-for-bytes");
    finding_number(finding, QUESTION_ELEMENT_SIZE, (i64)ratio);
    finding_help(finding,
                 "%s takes a size in bytes, and %s is the count of elements. Multiply it by the "
                 "size of one element, as the allocation does",
                 occasion.call, words_number(size).text);
    finding_send(finding, key, 1);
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
        locate_gap(finding, allocation, gap, occasion);
        explain_gap(finding, allocation, gap);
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
