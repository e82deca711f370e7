#include "engine/gpu/batch/heap.h"

#include "engine/gpu/batch/nvidia.h"
#include "memory/remote.h"

// Gaps lie between the blocks, and addresses are used again as late as can be. So a region is
// larger than the heap's limit.
enum { GAP_BYTES = 64, BLOCK_ALIGNMENT = 16, LEAST_REGION = 256 << 20 };

typedef struct HeapRegion {
    u64 base, size, next;
} HeapRegion;

static HeapRegion regions[MAX_DEVICES];

bool heap_prepare(int device, u64 limit) {
    HeapRegion *region = &regions[device];
    if (region->base) return true;
    BESIDE_CAPTURE();
    u64 base = 0, size = MAX(2 * limit, (u64)LEAST_REGION);
    if (nvidia.cuMemAlloc_v2(&base, size)) return false;
    *region = (HeapRegion){base, size, GAP_BYTES};
    return true;
}

u64 heap_place(int device, u64 size) {
    HeapRegion *region = &regions[device];
    u64 span = align_up(size, BLOCK_ALIGNMENT) + GAP_BYTES;
    for (u32 ends = 0; region->base && ends < 2;) {
        if (region->next + span > region->size) {
            region->next = GAP_BYTES;
            ends++;
            continue;
        }
        u64 address = region->base + region->next;
        const Allocation *taken = remote_last_live_in(address, span);
        region->next =
            taken ? align_up(taken->base + taken->size, BLOCK_ALIGNMENT) + GAP_BYTES - region->base
                  : region->next + span;
        if (!taken) return address;
    }
    return 0;
}

bool heap_contains(u64 address) {
    for (const HeapRegion *region = regions; region < regions + MAX_DEVICES; region++)
        if (address - region->base < region->size) return true;
    return false;
}

void heap_forget(int device) { regions[device] = (HeapRegion){0}; }
