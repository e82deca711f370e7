#include "engine/replay/cuts.h"

#include <string.h>

enum { WORD_BYTES = 4, LONG_ZEROS = 32, LONGEST_PATH = 4096 };

// A vector whose items begin with the number by which they are cut.
typedef struct CutList {
    VEC(u8) * all;
    size_t item_size;
    bool splits; // its items are spans, of which a cut may take a part
} CutList;

#define LIST_OF(vector, splits) ((CutList){(void *)&(vector), sizeof *(vector).items, splits})

static CutList list_of(const Reproducer *saved, CutPart part) {
    switch (part) {
    case CUT_DOWNLOADS: return LIST_OF(saved->downloads, false);
    case CUT_CLUSTERS: return LIST_OF(saved->clusters, true);
    case CUT_BYTES: return LIST_OF(saved->bytes, true);
    case CUT_UNWRITTEN: return LIST_OF(saved->unwritten, true);
    case CUT_TEXTURES: return LIST_OF(saved->textures, false);
    case CUT_FUNCTIONS: return LIST_OF(saved->functions, false);
    case CUT_BUFFERS: return LIST_OF(saved->buffers, false);
    case CUT_PIECES: return LIST_OF(saved->pieces, false);
    case CUT_FREED_PIECES: return LIST_OF(saved->freed_pieces, false);
    default: return LIST_OF(saved->host, false);
    }
}

// The aligned 8 bytes of the arguments around an offset; 0 if they do not reach that far.
static u64 argument_around(const Reproducer *saved, u64 offset) {
    u64 word = 0, at = offset - offset % sizeof word;
    if (at + sizeof word <= saved->arguments.size)
        memcpy(&word, saved->arguments.bytes + at, sizeof word);
    return word;
}

static bool points_to(u64 word, const SavedBuffer *buffer) {
    return word - (buffer->start - MIN(buffer->reach, buffer->start)) <=
           buffer->size + 2 * buffer->reach;
}

static bool is_passed(const Reproducer *saved, const SavedBuffer *buffer) {
    for (u64 at = 0; at < saved->arguments.size; at += sizeof(u64))
        if (points_to(argument_around(saved, at), buffer)) return true;
    return false;
}

static bool is_pointer(const Reproducer *saved, u64 word) {
    VEC_EACH (buffer, &saved->buffers)
        if (points_to(word, buffer)) return true;
    VEC_EACH (page, &saved->host)
        if (word - page->start < page->size) return true;
    return false;
}

static bool is_argument_data(const Reproducer *saved, u64 at) {
    return saved->arguments.bytes[at] && !is_pointer(saved, argument_around(saved, at));
}

// What the cut would take of an item.
static Range taken_of(const Reproducer *saved, Cut cut, CutList list, size_t index) {
    const void *item = list.all->items + index * list.item_size;
    u64 start = *(const u64 *)item;
    u64 end = list.splits ? saved_span_end(*(const SavedSpan *)item) : start + 1;
    Range taken = range_common((Range){start, end}, cut.range);
    if (range_is_empty(taken) || (cut.part == CUT_BUFFERS && is_passed(saved, item)))
        return (Range){0, 0};
    return taken;
}

Range cut_reach(const Reproducer *saved, Cut cut) {
    Range reach = {0, 0};
    if (cut.part == CUT_ARGUMENTS) {
        for (u64 at = cut.range.begin; at < MIN(cut.range.end, saved->arguments.size); at++)
            if (is_argument_data(saved, at)) reach = range_hull(reach, (Range){at, at + 1});
        return reach;
    }
    CutList list = list_of(saved, cut.part);
    for (size_t i = 0; i < list.all->count; i++) {
        Range taken = taken_of(saved, cut, list, i);
        if (!range_is_empty(taken)) reach = range_hull(reach, taken);
    }
    return reach;
}

static SavedSpan part_of(SavedSpan span, Range part) {
    return (SavedSpan){part.begin, part.end - part.begin,
                       span.bytes ? span.bytes + (part.begin - span.start) : NULL};
}

void spans_keep_within(SavedSpans *spans, const Ranges *ranges) {
    SavedSpans kept = {0};
    size_t first = 0;
    VEC_EACH (span, spans) {
        Range whole = {span->start, saved_span_end(*span)};
        while (first < ranges->count && ranges->items[first].end <= whole.begin) first++;
        for (size_t i = first; i < ranges->count && ranges->items[i].begin < whole.end; i++)
            if (!range_is_empty(ranges->items[i]))
                VEC_PUSH(&kept, part_of(*span, range_common(whole, ranges->items[i])));
    }
    VEC_FREE(spans);
    *spans = kept;
}

static void spans_cut(SavedSpans *spans, Range range) {
    Range around[] = {{0, range.begin}, {range.end, UINT64_MAX}};
    spans_keep_within(spans, &(Ranges){around, .count = COUNT_OF(around)});
}

static void cut_arguments(Reproducer *saved, Range range) {
    u8 *bytes = arena_copy(&saved->arena, saved->arguments.bytes, saved->arguments.size);
    for (u64 at = range.begin; at < MIN(range.end, saved->arguments.size); at++)
        if (is_argument_data(saved, at)) bytes[at] = 0;
    saved->arguments.bytes = bytes;
}

static void cut_what_lost_its_buffer(Reproducer *saved) {
    Ranges left = {0};
    VEC_EACH (buffer, &saved->buffers)
        VEC_PUSH(&left, (Range){buffer->start, buffer->start + buffer->size});
    SavedSpans *lists[] = {&saved->bytes, &saved->unwritten, &saved->pools, &saved->pieces,
                           &saved->freed_pieces};
    for (size_t i = 0; i < COUNT_OF(lists); i++) spans_keep_within(lists[i], &left);
    VEC_FREE(&left);
    size_t kept = 0;
    VEC_EACH (copy, &saved->downloads)
        if (reproducer_buffer_at(saved, copy->start)) saved->downloads.items[kept++] = *copy;
    saved->downloads.count = kept;
}

void cut_apply(Reproducer *saved, Cut cut) {
    CutList list = list_of(saved, cut.part);
    if (cut.part == CUT_ARGUMENTS) {
        cut_arguments(saved, cut.range);
    } else if (list.splits) {
        spans_cut((SavedSpans *)list.all, cut.range);
    } else {
        size_t kept = 0;
        for (size_t i = 0; i < list.all->count; i++)
            if (range_is_empty(taken_of(saved, cut, list, i)))
                memmove(list.all->items + kept++ * list.item_size,
                        list.all->items + i * list.item_size, list.item_size);
        list.all->count = kept;
    }
    if (cut.part == CUT_BUFFERS) cut_what_lost_its_buffer(saved);
}

// Short runs of zeros stay, since each span costs a line.
static void add_without_zeros(Ranges *kept, const SavedSpan *span) {
    for (u64 at = 0; at < span->size; at++) {
        if (!span->bytes[at]) continue;
        u64 word = (span->start + at) / WORD_BYTES * WORD_BYTES;
        if (!kept->count || VEC_LAST(kept).end + LONG_ZEROS <= word)
            VEC_PUSH(kept, (Range){word, word});
        VEC_LAST(kept).end = word + WORD_BYTES;
    }
}

void cut_needless_bytes(Reproducer *saved) {
    Ranges kept = {0};
    VEC_PUSH(&kept, (Range){0, UINT64_MAX});
    VEC_EACH (gap, &saved->unwritten) {
        VEC_LAST(&kept).end = gap->start;
        VEC_PUSH(&kept, (Range){saved_span_end(*gap), UINT64_MAX});
    }
    spans_keep_within(&saved->bytes, &kept);
    kept.count = 0;
    VEC_EACH (span, &saved->bytes) add_without_zeros(&kept, span);
    spans_keep_within(&saved->bytes, &kept);
    VEC_FREE(&kept);
}

static bool is_path(const SavedSpan *span) {
    if (span->size < 2 || span->size > LONGEST_PATH || *span->bytes != '/') return false;
    for (u64 i = 0; i + 1 < span->size; i++)
        if (span->bytes[i] < ' ') return false;
    return !span->bytes[span->size - 1];
}

void cut_paths(Reproducer *saved) {
    size_t kept = 0;
    VEC_EACH (span, &saved->bytes) {
        const SavedBuffer *buffer = reproducer_buffer_at(saved, span->start);
        if (!buffer->name || buffer->size != span->size || !is_path(span))
            saved->bytes.items[kept++] = *span;
    }
    saved->bytes.count = kept;
}
