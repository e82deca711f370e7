#include "engine/gpu/batch/heap.h"

#include "engine/gpu/batch/nvidia.h"
#include "memory/remote.h"
#include "memory/storage.h"

// A gap of its own size and more follows each block, and addresses are used again as late as can
// be. So a region is larger than the heap's limit.
enum { GAP_BYTES = 256, BLOCK_ALIGNMENT = 16, LEAST_REGION = 256 << 20 };

typedef struct HeapRegion {
    u64 base, size, next;
} HeapRegion;

static HeapRegion regions[MAX_DEVICES];

static bool rehearses;
static u64 before_rehearsal; // the latest serial

static u64 span_of(u64 size) {
    enum { MOST_PADDING = 1 << 20 };
    return align_up(size + MIN(size, (u64)MOST_PADDING), BLOCK_ALIGNMENT) + GAP_BYTES;
}

bool heap_prepare(int device, u64 limit) {
    HeapRegion *region = &regions[device];
    if (region->base) return true;
    BESIDE_CAPTURE();
    u64 base = 0, size = MAX(4 * limit, (u64)LEAST_REGION);
    if (nvidia.cuMemAlloc_v2(&base, size)) return false;
    *region = (HeapRegion){base, size, GAP_BYTES};
    return true;
}

u64 heap_place(int device, u64 size) {
    HeapRegion *region = &regions[device];
    u64 span = span_of(size);
    for (u32 ends = 0; region->base && !rehearses && ends < 2;) {
        if (region->next + span > region->size) {
            region->next = GAP_BYTES;
            ends++;
            continue;
        }
        u64 address = region->base + region->next;
        const Allocation *taken = remote_last_live_in(address, span);
        region->next =
            taken ? taken->base + span_of(taken->size) - region->base : region->next + span;
        if (!taken) return address;
    }
    return 0;
}

void heap_begin_rehearsal(void) {
    rehearses = true;
    before_rehearsal = storage_latest_serial();
}

static void note_left(Allocation *allocation, void *left) {
    if (allocation->kind == MEMORY_HEAP && allocation->serial > before_rehearsal)
        VEC_PUSH((Spans *)left, allocation);
}

void heap_end_rehearsal(void) {
    Spans left = {0};
    rehearses = false;
    if (storage_latest_serial() > before_rehearsal) memory_each(note_left, &left);
    VEC_EACH (each, &left) memory_free(*each, (*each)->allocated);
    VEC_FREE(&left);
}

bool heap_contains(u64 address) {
    for (const HeapRegion *region = regions; region < regions + MAX_DEVICES; region++)
        if (address - region->base < region->size) return true;
    return false;
}

void heap_forget(int device) { regions[device] = (HeapRegion){0}; }
