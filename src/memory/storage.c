#include "memory/storage.h"

#include "base/settings.h"
#include "memory/backend.h"
#include "memory/defined.h"
#include "memory/pattern.h"
#include "memory/shared.h"
#include "memory/zeroed.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SEEDED_BYTES = 256 << 20, MOST_BYTES_APART = 256 << 20 };

// Offsets in the block. The bytes, if it holds them, come first.
typedef struct Layout {
    size_t race_lines, defined_bytes, line_defined, size;
    u64 lines;
} Layout;

// Other memory that the host reaches always counts as written.
static bool may_be_unwritten(const Allocation *allocation) {
    return !memory_host_visible(allocation) || memory_has_pattern(allocation);
}

static Layout layout_of(const Allocation *allocation) {
    bool own_bytes = !memory_host_visible(allocation) && allocation->backend->holds_bytes;
    u64 span = allocation->base % LINE_BYTES + allocation->size;
    Layout layout = {.lines = MAX(align_up(span, LINE_BYTES) / LINE_BYTES, 1)};
    layout.race_lines = own_bytes ? align_up(allocation->size + SLACK_BYTES, 64) : 0;
    layout.defined_bytes = layout.race_lines + layout.lines * RACE_BYTES_PER_LINE;
    layout.line_defined =
        layout.defined_bytes + (may_be_unwritten(allocation) ? layout.lines * LINE_BYTES / 8 : 0);
    layout.size = layout.line_defined + layout.lines;
    return layout;
}

// Under --seed, unwritten memory holds noise, as it may on a GPU.
static void fill_with_noise(Allocation *allocation, Range bytes) {
    u64 end = MIN(bytes.end, (u64)MOST_SEEDED_BYTES);
    u64 stream = hash_mix(settings()->seed, allocation->serial);
    for (u64 offset = bytes.begin; offset < end; offset += sizeof(u64)) {
        u64 noise = hash_mix(stream, offset);
        if (LIKELY(end - offset >= sizeof noise))
            memcpy(allocation->data + offset, &noise, sizeof noise);
        else
            memcpy(allocation->data + offset, &noise, end - offset);
    }
}

void storage_fill_as_unwritten(Allocation *allocation, Range bytes) {
    if (memory_has_pattern(allocation))
        pattern_fill_range(allocation, bytes);
    else if (settings()->seeded)
        fill_with_noise(allocation, bytes);
}

static _Atomic u64 serials;

u64 storage_latest_serial(void) { return serials; }

// Of a GPU's memory, mostly only the states of the lines are used. In the block, they would have a
// huge page cleared for them.
static bool keeps_states_apart(const Allocation *allocation) {
    return !allocation->backend->holds_bytes && allocation->size <= MOST_BYTES_APART;
}

static bool make_block(Allocation *allocation) {
    allocation->serial = ++serials;
    Layout layout = layout_of(allocation);
    u8 *block = zeroed_new(layout.size, DENSITY_DENSE);
    if (!block) return false;
    if (!memory_host_visible(allocation)) allocation->data = block;
    allocation->race_lines = block + layout.race_lines;
    allocation->defined_bytes =
        may_be_unwritten(allocation) ? (u64 *)(block + layout.defined_bytes) : NULL;
    allocation->line_defined = keeps_states_apart(allocation)
                                   ? memset(xrealloc(NULL, layout.lines), 0, layout.lines)
                                   : block + layout.line_defined;
    return true;
}

static void define_all(Allocation *allocation) {
    allocation->defined_lines = layout_of(allocation).lines;
    memset(allocation->line_defined, LINE_DEFINED, allocation->defined_lines);
    allocation->all_defined = true;
}

bool storage_make_blank(Allocation *allocation) {
    if (!make_block(allocation)) return false;
    if (memory_has_pattern(allocation)) pattern_fill_slack(allocation);
    if (!may_be_unwritten(allocation) || !(settings()->checks & CHECK_INIT)) define_all(allocation);
    return true;
}

bool storage_make(Allocation *allocation) {
    if (!make_block(allocation)) return false;
    bool unwritten = allocation->kind == MEMORY_DEVICE || allocation->kind == MEMORY_HEAP;
    if (unwritten && settings()->seeded) fill_with_noise(allocation, (Range){0, allocation->size});
    if (memory_has_pattern(allocation)) pattern_fill_slack(allocation);
    if (memory_has_pattern(allocation) && !allocation->name && settings()->checks & CHECK_INIT) {
        Range unfilled = pattern_fill(allocation);
        defined_set(allocation, unfilled.begin, unfilled.end - unfilled.begin);
    } else if (!unwritten || !(settings()->checks & CHECK_INIT)) {
        define_all(allocation);
    }
    return true;
}

void storage_free(Allocation *allocation) {
    if (!allocation->race_lines) return;
    Layout layout = layout_of(allocation);
    shared_release(allocation);
    defined_release(allocation);
    if (keeps_states_apart(allocation)) free(allocation->line_defined);
    zeroed_free(allocation->race_lines - layout.race_lines, layout.size, DENSITY_DENSE);
    allocation->data = allocation->race_lines = allocation->line_defined = NULL;
    allocation->defined_bytes = NULL;
}
