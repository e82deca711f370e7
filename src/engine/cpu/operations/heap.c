#include "engine/cpu/operations/heap.h"

#include "check/access/lifetime.h"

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

void heap_free(Warp *warp, const Insn *insn, u64 address) {
    Occasion occasion = {"free", warp->run->launch->info.stack, .place = warp_place(warp, insn)};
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
