// Allocations whose bytes are in this process. Device memory's addresses stay inaccessible, and its
// bytes lie elsewhere. Pinned and managed memory is mapped twice, so that the program's view of it
// can be protected while kernels and copies use ours.
#include "base/map.h"
#include "memory/backend.h"
#include "memory/space.h"
#include "memory/spans.h"
#include "memory/storage.h"

#include <pthread.h>
#include <sys/mman.h>

enum {
    // Each costs three of the 65,530 mappings that Linux allows a process by default.
    MOST_TWICE_MAPPED = 4096,
    // Later ones, if small, get packed slots, and share the two mappings of a shelf of this size.
    SHELF_BYTES = 1024 * SPACE_PACKED_SLOT,
    REGISTERED_REACH = 256, // an address this close to a registered range has strayed from it
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static u64 twice_mapped;
static Map shelves; // our mapping of each, by the address of its view

static pthread_rwlock_t registered_lock = PTHREAD_RWLOCK_INITIALIZER;
static Spans registered;
static _Atomic bool has_registered; // once it has, and the lock is needed to look

static u64 view_bytes(const Allocation *allocation) {
    return align_up(MAX(allocation->size, 1), PAGE_BYTES);
}

// Makes the view accessible, and returns our own mapping of its bytes; NULL on failure.
static u8 *map_twice(u64 view, u64 size) {
    u8 *ours = mmap(NULL, size + PAGE_BYTES, PROT_READ | PROT_WRITE,
                    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (ours == MAP_FAILED) return NULL;
    if (mremap(ours, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, memory_pointer(view)) != MAP_FAILED)
        return ours;
    munmap(ours, size + PAGE_BYTES);
    return NULL;
}

static u8 *map_on_shelf(u64 base) {
    Range tier = space_packed_range();
    u64 view = base - (base - tier.begin) % SHELF_BYTES;
    pthread_mutex_lock(&lock);
    u8 *ours = map_get(&shelves, view);
    if (!ours && (ours = map_twice(view, MIN(tier.end - view, SHELF_BYTES))))
        map_put(&shelves, view, ours);
    pthread_mutex_unlock(&lock);
    return ours ? ours + (base - view) : NULL;
}

static bool is_packed(const Allocation *allocation) {
    return allocation->base >= space_packed_range().begin;
}

static bool map_views(Allocation *allocation) {
    allocation->data = is_packed(allocation) ? map_on_shelf(allocation->base)
                                             : map_twice(allocation->base, view_bytes(allocation));
    return allocation->data;
}

static void unmap_views(Allocation *allocation) {
    u64 size = view_bytes(allocation);
    if (!allocation->data) return;
    if (is_packed(allocation)) {
        madvise(allocation->data, size, MADV_REMOVE);
    } else {
        munmap(allocation->data, size + PAGE_BYTES);
        (void)mmap(memory_pointer(allocation->base), size, PROT_NONE,
                   MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    }
}

static void release(Allocation *allocation) {
    if (allocation->kind == MEMORY_REGISTERED) {
        pthread_rwlock_wrlock(&registered_lock);
        spans_remove(&registered, spans_after(&registered, allocation->base) - 1);
        pthread_rwlock_unlock(&registered_lock);
        storage_free(allocation);
        return;
    }
    if (memory_host_visible(allocation)) unmap_views(allocation);
    storage_free(allocation);
    pthread_mutex_lock(&lock);
    twice_mapped -= allocation->guardable && !is_packed(allocation);
    if (!allocation->keeps_address) space_release(allocation);
    pthread_mutex_unlock(&lock);
}

static Allocation *enter_registered(Allocation wanted) {
    Allocation *allocation = xalloc(sizeof *allocation);
    *allocation = wanted;
    allocation->data = memory_pointer(wanted.base);
    allocation->live = true;
    pthread_rwlock_wrlock(&registered_lock);
    size_t after = spans_after(&registered, wanted.base + wanted.size - 1);
    const Allocation *last = after ? registered.items[after - 1] : NULL;
    bool added = (!last || last->base + last->size <= wanted.base) && !space_contains(wanted.base);
    if (added && !storage_make(allocation)) out_of_memory();
    if (added) spans_insert(&registered, allocation);
    has_registered = true;
    pthread_rwlock_unlock(&registered_lock);
    if (added) return allocation;
    free(allocation);
    return NULL;
}

static Allocation *allocate(const Allocation *wanted) {
    Allocation fresh = *wanted;
    fresh.backend = &local_memory;
    if (fresh.kind == MEMORY_REGISTERED) return enter_registered(fresh);
    bool visible = memory_host_visible(&fresh);
    pthread_mutex_lock(&lock);
    bool packed = visible && twice_mapped >= MOST_TWICE_MAPPED && fresh.size <= SPACE_PACKED_LIMIT;
    Allocation *allocation = space_take(fresh.size, packed);
    if (allocation) {
        fresh.base = allocation->base;
        fresh.history = allocation->history;
        fresh.pending = allocation->pending;
        fresh.guardable = visible;
        *allocation = fresh;
        twice_mapped += visible && !packed;
    }
    pthread_mutex_unlock(&lock);
    if (!allocation) return NULL;
    if ((visible && !map_views(allocation)) || !storage_make(allocation)) {
        allocation->freed = wanted->allocated;
        release(allocation);
        return NULL;
    }
    allocation->live = true;
    return allocation;
}

static Allocation *registered_near(u64 address) {
    if (!has_registered) return NULL;
    pthread_rwlock_rdlock(&registered_lock);
    Allocation *allocation = spans_nearest(&registered, address, REGISTERED_REACH);
    pthread_rwlock_unlock(&registered_lock);
    return allocation;
}

static bool host_can_read(u64 address) { return !space_contains(address); }

const MemoryBackend local_memory = {.holds_bytes = true,
                                    .allocate = allocate,
                                    .release = release,
                                    .near = registered_near,
                                    .host_can_read = host_can_read,
                                    .each = space_each};
