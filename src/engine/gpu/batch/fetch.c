#include "engine/gpu/batch/fetch.h"

#include "base/settings.h"
#include "check/streams/extents.h"
#include "memory/defined.h"
#include "memory/pattern.h"
#include "memory/remote.h"

#include <string.h>

// The rest of a larger allocation may count as written by any closed kernel.
enum { MOST_PATTERN_BYTES = 1 << 30 };

static u64 closed_launches;
static Map looked_at; // by serial: how many of those there had been when it was last compared
static GpuStream *named_stream;
static TextureSupply *texture_supply;

static const Map *sources;
static bool keeps;
static Map originals; // by serial

void fetch_prepare(u64 address, u64 size, GpuStream *stream) {
    if (!(settings()->checks & CHECK_INIT)) return;
    size = MIN(size, (u64)MOST_PATTERN_BYTES);
    if (stream)
        nvidia.cuMemsetD32Async(address, PATTERN_WORD, divide_up(size, 4), stream);
    else
        gpu_memory_fill(address, align_up(size, 4), PATTERN_WORD);
}

void fetch_expect_unseen_writes(void) { closed_launches++; }

// Bytes that a checked kernel has filled with undefined values have an origin, and are left alone.
static void define_if_changed(Allocation *allocation, u64 word) {
    u32 size = (u32)MIN(allocation->size - word, 4), held = PATTERN_WORD, undefined = 0;
    Origin origin = 0;
    memcpy(&held, allocation->data + word, size);
    if (held != PATTERN_WORD && defined_read(allocation, word, size, (u8 *)&undefined, &origin) &&
        !origin && (held ^ PATTERN_WORD) & undefined)
        defined_set(allocation, word, size);
}

static bool may_have_unseen_writes(const Allocation *allocation) {
    return allocation->kind == MEMORY_DEVICE && !allocation->all_defined &&
           (uintptr_t)map_get(&looked_at, allocation->serial) != closed_launches;
}

static void find_unseen_writes(Allocation *allocation) {
    map_put(&looked_at, allocation->serial, memory_pointer(closed_launches));
    for (u64 at = 0; at < allocation->size;) {
        Range gap = defined_next_gap(allocation, at, allocation->size);
        if (range_is_empty(gap)) break;
        for (at = gap.begin / 4 * 4; at < gap.end; at += 4) define_if_changed(allocation, at);
    }
    defined_refresh(allocation);
}

void fetch_allocation(Allocation *allocation) {
    u64 saved = sources ? (uintptr_t)map_get(sources, allocation->serial) : 0;
    gpu_memory_copy((uintptr_t)allocation->data, saved ?: allocation->base, allocation->size);
    if (may_have_unseen_writes(allocation)) find_unseen_writes(allocation);
    if (keeps)
        map_put(&originals, allocation->serial,
                memcpy(xrealloc(NULL, allocation->size + 1), allocation->data, allocation->size));
}

void fetch_name_stream(GpuStream *stream) { named_stream = stream; }

void fetch_refresh(Allocation *allocation) {
    if (!may_have_unseen_writes(allocation)) return;
    if (named_stream) gpu_wait_for(named_stream);
    gpu_memory_use_context();
    fetch_allocation(allocation);
}

void fetch_textures_with(TextureSupply *supply) { texture_supply = supply; }

const char *fetch_textures(void) { return texture_supply(); }

void fetch_begin(const Map *saved, bool keeps_originals) {
    for (size_t i = 0; i < originals.capacity; i++) free(originals.entries[i].value);
    map_free(&originals);
    sources = saved;
    keeps = keeps_originals;
    gpu_memory_use_context();
    remote_begin_fetching();
}

const Spans *fetch_end(void) {
    sources = NULL;
    keeps = false;
    return remote_end_fetching();
}

// The host or a copy may be at work on other parts, so only from the first change to the last.
void fetch_store_changes(const Spans *touched) {
    VEC_EACH (each, touched) {
        const Allocation *allocation = *each;
        if (!allocation->live || allocation->kind == MEMORY_CONSTANT) continue;
        const u8 *before = map_get(&originals, allocation->serial), *now = allocation->data;
        u64 begin = 0, end = allocation->size;
        while (before && begin < end && before[begin] == now[begin]) begin++;
        while (before && begin < end && before[end - 1] == now[end - 1]) end--;
        if (begin < end)
            gpu_memory_copy(allocation->base + begin, (uintptr_t)now + begin, end - begin);
    }
}
