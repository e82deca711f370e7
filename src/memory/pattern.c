#include "memory/pattern.h"

#include <string.h>

enum { FILLED_END_BYTES = 4 << 20 };

static u8 byte_at(u64 offset) { return (u8)(PATTERN_WORD >> offset % 4 * 8); }

// `begin` and `end` are multiples of 4.
static void fill_words(Allocation *allocation, u64 begin, u64 end) {
    u32 *words = (u32 *)allocation->data;
    for (u64 i = begin / 4; i < end / 4; i++) words[i] = PATTERN_WORD;
}

Range pattern_fill(Allocation *allocation) {
    u64 end = align_up(allocation->size, 4);
    Range skipped = {end, end};
    if (end > 2 * FILLED_END_BYTES)
        skipped = (Range){FILLED_END_BYTES, (end - FILLED_END_BYTES) / PAGE_BYTES * PAGE_BYTES};
    fill_words(allocation, 0, skipped.begin);
    fill_words(allocation, skipped.end, end);
    return skipped;
}

static bool is_half_pattern(u32 word) {
    u32 change = word ^ PATTERN_WORD;
    return change && (!(u16)change || !(change >> 16));
}

// A store may leave the pattern as it was, by chance. That is likely enough to matter where the
// host stores lone bytes or shorts, and for one word among very many. Kernels may store to the page
// meanwhile, which at worst makes more of it count as written.
__attribute__((no_sanitize("thread"))) void pattern_find(const Allocation *allocation, u64 page,
                                                         u64 unwritten[PAGE_WORDS / 64]) {
    const u32 *words = (const u32 *)(allocation->data + page);
    u32 count = (u32)(MIN(allocation->size - page, PAGE_BYTES) / 4), matches = 0;
    memset(unwritten, 0, PAGE_WORDS / 8);
    for (u32 i = 0; i < count; i++) matches += words[i] == PATTERN_WORD;
    bool at_an_end = !page || page + PAGE_BYTES >= allocation->size;
    if (matches < (at_an_end ? 1U : 2U)) return;
    for (u32 i = 0; matches < count && i < count; i++)
        if (is_half_pattern(words[i])) return;
    for (u32 i = 0; i < count; i++) unwritten[i / 64] |= (u64)(words[i] == PATTERN_WORD) << i % 64;
}

static u64 slack_end(const Allocation *allocation) {
    return align_up(allocation->size, PAGE_BYTES);
}

void pattern_fill_range(Allocation *allocation, Range bytes) {
    for (; bytes.begin % 4 && bytes.begin < bytes.end; bytes.begin++)
        allocation->data[bytes.begin] = byte_at(bytes.begin);
    for (; bytes.end % 4 && bytes.begin < bytes.end; bytes.end--)
        allocation->data[bytes.end - 1] = byte_at(bytes.end - 1);
    fill_words(allocation, bytes.begin, bytes.end);
}

void pattern_fill_slack(Allocation *allocation) {
    pattern_fill_range(allocation, (Range){allocation->size, slack_end(allocation)});
}

Range pattern_changed_slack(const Allocation *allocation) {
    Range changed = {0, 0};
    for (u64 at = allocation->size, end = slack_end(allocation); at < end; at++) {
        if (at % 4 == 0 && *(const u32 *)(allocation->data + at) == PATTERN_WORD) {
            at += 3;
        } else if (allocation->data[at] != byte_at(at)) {
            changed.begin = changed.end ? changed.begin : at;
            changed.end = at + 1;
        }
    }
    return changed;
}
