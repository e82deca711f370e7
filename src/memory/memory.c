// Passes each request to the backend, and counts the bytes in use.
#include "memory/memory.h"

#include "memory/backend.h"
#include "memory/space.h"
#include "memory/storage.h"

#include <sys/mman.h>

enum { MOST_DEVICES = 64 };
#define LARGEST_ALLOCATION (UINT64_C(1) << 38) // more than any card holds

static const MemoryBackend *backend = &local_memory;
static _Atomic u64 bytes_in_use[MOST_DEVICES][MEMORY_HEAP + 1], registered_count;

void memory_use_backend(const MemoryBackend *chosen) { backend = chosen; }

bool memory_holds_bytes(void) { return backend->holds_bytes; }

// A GPU counts its own memory, but for the device heap.
static void count_bytes(const Allocation *allocation, i64 sign) {
    if ((!allocation->backend->holds_bytes && allocation->kind != MEMORY_HEAP) ||
        allocation->reserved)
        return;
    if (allocation->kind == MEMORY_REGISTERED) registered_count += sign;
    bytes_in_use[(unsigned)allocation->device % MOST_DEVICES][allocation->kind] +=
        sign * allocation->size;
}

u64 memory_in_use(MemoryKind kind, int device) {
    return bytes_in_use[(unsigned)device % MOST_DEVICES][kind];
}

Allocation *memory_make(Allocation wanted) {
    Allocation *allocation = backend->allocate(&wanted);
    if (allocation) count_bytes(allocation, 1);
    // A GPU would have had room, so the failure is warpgrind's and must not be handed to the
    // program.
    if (!allocation && wanted.kind != MEMORY_REGISTERED && wanted.size <= LARGEST_ALLOCATION)
        out_of_memory();
    return allocation;
}

Allocation *memory_allocate(MemoryKind kind, int device, u64 size, const char *name,
                            Occasion occasion) {
    return memory_make((Allocation){
        .size = size, .kind = kind, .device = device, .name = name, .allocated = occasion});
}

Allocation *memory_register(u64 address, u64 size, int device, Occasion occasion) {
    return memory_make((Allocation){.base = address,
                                    .size = size,
                                    .kind = MEMORY_REGISTERED,
                                    .device = device,
                                    .allocated = occasion});
}

Allocation *memory_reserve(int device, u64 size, Occasion occasion) {
    return memory_make((Allocation){.size = size,
                                    .kind = MEMORY_DEVICE,
                                    .device = device,
                                    .reserved = true,
                                    .allocated = occasion});
}

void memory_count_use(int device, i64 bytes) {
    bytes_in_use[(unsigned)device % MOST_DEVICES][MEMORY_DEVICE] += bytes;
}

void memory_free(Allocation *allocation, Occasion occasion) {
    allocation->freed = occasion;
    allocation->live = false;
    count_bytes(allocation, -1);
    allocation->backend->release(allocation);
}

bool memory_revive(Allocation *allocation) {
    allocation->all_defined = false;
    allocation->defined_lines = 0;
    allocation->raced_in = NULL;
    if (!storage_make(allocation)) out_of_memory();
    count_bytes(allocation, 1);
    return allocation->live = true;
}

static MemoryWatcher *watcher;

void memory_watch(MemoryWatcher *chosen) { __atomic_store_n(&watcher, chosen, __ATOMIC_RELAXED); }

static COLD Allocation *find_and_tell(u64 address, MemoryWatcher *tell) {
    Allocation *found = space_find_or(address, backend->near);
    tell(address, found);
    return found;
}

Allocation *memory_near(u64 address) {
    MemoryWatcher *tell = __atomic_load_n(&watcher, __ATOMIC_RELAXED);
    return UNLIKELY(tell) ? find_and_tell(address, tell) : space_find_or(address, backend->near);
}

Allocation *memory_own_near(u64 address) {
    if (space_contains(address)) return space_find(address);
    return backend->own_near ? backend->own_near(address) : NULL;
}

void memory_refresh(Allocation *allocation) {
    if (allocation->backend->refresh) allocation->backend->refresh(allocation);
}

bool memory_may_be_guarded(u64 address) {
    return space_contains(address) || registered_count || !backend->holds_bytes;
}

bool memory_has_pattern(const Allocation *allocation) {
    return memory_host_visible(allocation) && allocation->kind != MEMORY_REGISTERED &&
           allocation->backend->holds_bytes;
}

bool memory_range_is_host(u64 address, u64 size) {
    u64 page = address / PAGE_BYTES * PAGE_BYTES;
    if (address + size < address || !backend->host_can_read(address)) return false;
    return !msync(memory_pointer(page), address - page + size, MS_ASYNC);
}

bool memory_is_host(u64 address) {
    return backend->was_host ? backend->was_host(address) : memory_range_is_host(address, 1);
}

void memory_each(AllocationVisitor *visit, void *context) { backend->each(visit, context); }
