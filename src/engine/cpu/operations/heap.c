#include "engine/cpu/operations/heap.h"

#include "check/access/lifetime.h"
#include "engine/cpu/access/site_cache.h"

// The heap is the device's. A freed block stays allocated until its launch ends, but takes no room.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static u64 freed_bytes;

u64 heap_allocate(Warp *warp, const Insn *insn, u64 size) {
    const Launch *launch = warp->run->launch;
    Occasion occasion = {"malloc", launch->info.stack, .place = warp_place(warp, insn)};
    pthread_mutex_lock(&lock);
    u64 used = memory_in_use(MEMORY_HEAP, launch->device) - freed_bytes;
    Allocation *allocation =
        size <= launch->heap_limit && used <= launch->heap_limit - size
            ? memory_allocate(MEMORY_HEAP, launch->device, size, NULL, occasion)
            : NULL;
    pthread_mutex_unlock(&lock);
    return allocation ? allocation->base : 0;
}

// Atomics do not race with it, so the last thread to count down may free a block's counter.
static void race_with_free(Warp *warp, const Site *site, u32 lane, u64 address) {
    enum { PIECE_BYTES = 16 }; // blocks are aligned to that
    static const u32 no_offsets[WARP_SIZE];
    const Allocation *block = memory_near(address);
    if (!block || block->kind != MEMORY_HEAP || block->base != address ||
        !__atomic_load_n(&block->live, __ATOMIC_ACQUIRE))
        return;
    Shadow shadow = allocation_shadow(warp, block);
    u64 start = block->base % LINE_BYTES;
    for (u64 at = 0; at < block->size; at += PIECE_BYTES)
        race_check(&shadow, &(RaceAccess){.order = warp->order,
                                          .site = warp->context->first_site + site->index,
                                          .flags = ATOMIC_UPDATE,
                                          .lanes = 1U << lane,
                                          .size = PIECE_BYTES,
                                          .element_size = 1,
                                          .base = start + at,
                                          .offsets = no_offsets,
                                          .object = {block, NULL, start, block->size}});
}

void heap_free(Warp *warp, const Insn *insn, u32 lane, u64 address) {
    Occasion occasion = {"free", warp->run->launch->info.stack, .place = warp_place(warp, insn)};
    const Site *site = insn->detail;
    if (address && site->frees && warp->run->races) race_with_free(warp, site, lane, address);
    Allocation *allocation = address ? lifetime_free_in_kernel(address, occasion) : NULL;
    if (!allocation) return;
    pthread_mutex_lock(&lock);
    VEC_PUSH(&warp->run->freed, allocation);
    freed_bytes += allocation->size;
    pthread_mutex_unlock(&lock);
}

void heap_end_launch(Run *run) {
    VEC_EACH (allocation, &run->freed) {
        freed_bytes -= (*allocation)->size;
        lifetime_release(*allocation);
    }
    VEC_FREE(&run->freed);
}
