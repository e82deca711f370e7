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
static GpuStream *named_stream;
static TextureSupply *texture_supply;

static const Map *sources;
static bool is_live;
static Map originals; // by serial: what the GPU was last known to hold

void fetch_prepare(u64 address, u64 size, GpuStream *stream) {
    if (!(settings()->checks & CHECK_INIT)) return;
    size = MIN(size, (u64)MOST_PATTERN_BYTES);
    if (stream)
        nvidia.cuMemsetD32Async(address, PATTERN_WORD, divide_up(size, 4), stream);
    else
        gpu_memory_fill(address, align_up(size, 4), PATTERN_WORD);
}

void fetch_expect_unseen_writes(void) { closed_launches++; }

void fetch_note_new(Allocation *allocation) {
    if (allocation) allocation->looked_at = closed_launches;
}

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
           allocation->looked_at != closed_launches;
}

static void find_unseen_writes(Allocation *allocation) {
    allocation->looked_at = closed_launches;
    for (u64 at = 0; at < allocation->size;) {
        Range gap = defined_next_gap(allocation, at, allocation->size);
        if (range_is_empty(gap)) break;
        for (at = gap.begin / 4 * 4; at < gap.end; at += 4) define_if_changed(allocation, at);
    }
    defined_refresh(allocation);
}

static void keep_original(const Allocation *allocation) {
    map_put(&originals, allocation->serial,
            memcpy(xrealloc(NULL, allocation->size + 1), allocation->data, allocation->size));
}

void fetch_allocation(Allocation *allocation) {
    u64 saved = sources ? (uintptr_t)map_get(sources, allocation->serial) : 0;
    gpu_memory_copy((uintptr_t)allocation->data, saved ?: allocation->base, allocation->size);
    if (may_have_unseen_writes(allocation)) find_unseen_writes(allocation);
    if (is_live) keep_original(allocation);
}

void fetch_name_stream(GpuStream *stream) { named_stream = stream; }

void fetch_refresh(Allocation *allocation) {
    if (!may_have_unseen_writes(allocation)) return;
    // The stream may be waiting for a resident launch, which cannot go on meanwhile.
    if (is_live) return remote_define(allocation);
    if (named_stream) gpu_wait_for(named_stream);
    gpu_memory_use_context();
    fetch_allocation(allocation);
}

void fetch_textures_with(TextureSupply *supply) { texture_supply = supply; }

const char *fetch_textures(void) { return texture_supply(); }

void fetch_begin(const Map *saved) {
    sources = saved;
    gpu_memory_use_context();
    remote_begin_fetching(is_live);
}

void fetch_begin_live(void) {
    is_live = true;
    fetch_begin(NULL);
}

void fetch_end(void) {
    for (size_t i = 0; i < originals.capacity; i++) free(originals.entries[i].value);
    map_free(&originals);
    sources = NULL;
    is_live = false;
    remote_end_fetching();
}

// The first offset from `at` on where the two differ, or else `end`.
static u64 next_difference(const u8 *a, const u8 *b, u64 at, u64 end) {
    while (end - at >= PAGE_BYTES && !memcmp(a + at, b + at, PAGE_BYTES)) at += PAGE_BYTES;
    while (at < end && a[at] == b[at]) at++;
    return at;
}

// The GPU may be at work on the bytes between the changes. But each copy takes time, so after many
// of them the rest go as one.
static void store_differences(const Allocation *allocation, u8 *original) {
    enum { MOST_COPIES = 64 };
    const u8 *now = allocation->data;
    u64 size = allocation->size;
    for (u64 at = 0, end, copies = 1; (at = next_difference(original, now, at, size)) < size;
         at = end, copies++) {
        if (copies < MOST_COPIES)
            for (end = at; end < size && original[end] != now[end];) end++;
        else
            for (end = size; original[end - 1] == now[end - 1];) end--;
        gpu_memory_copy(allocation->base + at, (uintptr_t)now + at, end - at);
        memcpy(original + at, now + at, end - at);
    }
}

void fetch_store_changes(void) {
    VEC_EACH (each, remote_fetched()) {
        const Allocation *allocation = *each;
        if (!allocation->live || allocation->kind == MEMORY_CONSTANT) continue;
        u8 *original = map_get(&originals, allocation->serial);
        if (original)
            store_differences(allocation, original);
        else
            gpu_memory_copy(allocation->base, (uintptr_t)allocation->data, allocation->size);
        if (!original && is_live) keep_original(allocation);
    }
}

void fetch_load_changes(void) {
    VEC_EACH (each, remote_fetched()) {
        Allocation *allocation = *each;
        u8 *original = allocation->live ? map_get(&originals, allocation->serial) : NULL;
        if (!original) continue;
        u64 size = allocation->size;
        u8 *now = xrealloc(NULL, size + 1);
        gpu_memory_copy((uintptr_t)now, allocation->base, size);
        for (u64 at = 0; (at = next_difference(original, now, at, size)) < size;)
            for (u64 end = MIN(at + PAGE_BYTES, size); at < end; at++)
                if (now[at] != original[at]) allocation->data[at] = now[at];
        map_put(&originals, allocation->serial, now);
        free(original);
        if (may_have_unseen_writes(allocation)) find_unseen_writes(allocation);
    }
}
