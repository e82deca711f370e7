// Allocations and their storage. Device memory's addresses stay inaccessible, and its bytes lie
// elsewhere. Pinned and managed memory is mapped twice, so that the program's view of it can be
// protected while kernels and copies use ours.
#include "memory/memory.h"

#include "base/settings.h"
#include "memory/defined.h"
#include "memory/remote.h"
#include "memory/space.h"
#include "memory/spans.h"
#include "memory/zeroed.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum {
    SLACK_BYTES = 16,
    MOST_DEVICES = 64,
    // Each costs three of the 65,530 mappings that Linux allows a process by default.
    MOST_TWICE_MAPPED = 4096,
    REGISTERED_REACH = 256, // an address this close to a registered range has strayed from it
    MOST_SEEDED_BYTES = 256 << 20,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static u64 serials, twice_mapped;
static u64 bytes_in_use[MOST_DEVICES][MEMORY_HEAP + 1];

static pthread_rwlock_t registered_lock = PTHREAD_RWLOCK_INITIALIZER;
static Spans registered;

// One block holds an allocation's shadows and, for device memory, its bytes.
typedef struct Layout {
    size_t race_lines, defined_bytes, line_defined, size;
    u64 lines;
} Layout;

static Layout layout_of(const Allocation *allocation) {
    bool on_device = !memory_host_visible(allocation),
         own_bytes = on_device && !allocation->fetched;
    u64 span = allocation->base % LINE_BYTES + allocation->size;
    Layout layout = {.lines = MAX(align_up(span, LINE_BYTES) / LINE_BYTES, 1)};
    layout.race_lines = own_bytes ? align_up(allocation->size + SLACK_BYTES, 64) : 0;
    layout.defined_bytes = layout.race_lines + layout.lines * RACE_BYTES_PER_LINE;
    layout.line_defined = layout.defined_bytes + (on_device ? layout.lines * LINE_BYTES / 8 : 0);
    layout.size = layout.line_defined + layout.lines;
    return layout;
}

// Under --seed, unwritten memory holds noise that depends on the seed alone.
static void fill_with_noise(Allocation *allocation) {
    u64 size = MIN(allocation->size, (u64)MOST_SEEDED_BYTES);
    u64 stream = hash_mix(settings()->seed, allocation->size);
    for (u64 offset = 0; offset < size; offset += sizeof(u64)) {
        u64 noise = hash_mix(stream, offset);
        memcpy(allocation->data + offset, &noise, sizeof noise);
    }
}

static bool make_block(Allocation *allocation) {
    Layout layout = layout_of(allocation);
    u8 *block = zeroed_new(layout.size, DENSITY_DENSE);
    if (!block) return false;
    if (!memory_host_visible(allocation)) allocation->data = block;
    allocation->race_lines = block + layout.race_lines;
    allocation->defined_bytes = (u64 *)(block + layout.defined_bytes);
    allocation->line_defined = block + layout.line_defined;

    bool unwritten = allocation->kind == MEMORY_DEVICE || allocation->kind == MEMORY_HEAP;
    if (unwritten && settings()->seeded) fill_with_noise(allocation);
    if (!unwritten || !(settings()->checks & CHECK_INIT)) {
        memset(allocation->line_defined, LINE_DEFINED, layout.lines);
        allocation->defined_lines = layout.lines;
        allocation->all_defined = true;
    }
    return true;
}

bool memory_make_shadows(Allocation *allocation) {
    pthread_mutex_lock(&lock);
    allocation->serial = ++serials;
    pthread_mutex_unlock(&lock);
    return make_block(allocation);
}

static void free_block(Allocation *allocation) {
    if (!allocation->race_lines) return;
    Layout layout = layout_of(allocation);
    defined_release(allocation);
    zeroed_free(allocation->race_lines - layout.race_lines, layout.size, DENSITY_DENSE);
    allocation->data = allocation->race_lines = allocation->line_defined = NULL;
    allocation->defined_bytes = NULL;
}

static u64 view_bytes(const Allocation *allocation) {
    return align_up(MAX(allocation->size, 1), PAGE_BYTES);
}

// Makes host-visible memory accessible at its address.
static bool map_views(Allocation *allocation) {
    u8 *view = memory_pointer(allocation->base);
    u64 size = view_bytes(allocation);
    if (!allocation->guardable) {
        allocation->data = view;
        return !mprotect(view - allocation->base % SPACE_PACKED_SLOT, SPACE_PACKED_SLOT,
                         PROT_READ | PROT_WRITE);
    }
    u8 *ours = mmap(NULL, size + PAGE_BYTES, PROT_READ | PROT_WRITE,
                    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (ours == MAP_FAILED) return false;
    allocation->data = ours;
    return mremap(ours, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, view) != MAP_FAILED;
}

static void unmap_views(Allocation *allocation) {
    u8 *view = memory_pointer(allocation->base);
    u64 size = view_bytes(allocation);
    if (!allocation->guardable) {
        madvise(view, size, MADV_DONTNEED);
    } else if (allocation->data) {
        munmap(allocation->data, size + PAGE_BYTES);
        (void)mmap(view, size, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                   -1, 0);
    }
}

static u64 *usage(MemoryKind kind, int device) {
    return &bytes_in_use[(unsigned)device % MOST_DEVICES][kind];
}

Allocation *memory_allocate(MemoryKind kind, int device, u64 size, const char *name,
                            Occasion occasion) {
    Allocation fresh = {
        .size = size, .kind = kind, .device = device, .name = name, .allocated = occasion};
    bool visible = memory_host_visible(&fresh);
    Allocation *remote = remote_allocate(&fresh);
    if (remote) return remote;

    pthread_mutex_lock(&lock);
    bool packed = visible && twice_mapped >= MOST_TWICE_MAPPED && size <= SPACE_PACKED_LIMIT;
    Allocation *allocation = space_take(size, packed);
    if (allocation) {
        fresh.base = allocation->base;
        fresh.history = allocation->history;
        fresh.pending = allocation->pending;
        fresh.serial = ++serials;
        fresh.guardable = visible && !packed;
        *allocation = fresh;
        twice_mapped += fresh.guardable;
        *usage(kind, device) += size;
    }
    pthread_mutex_unlock(&lock);
    if (!allocation) return NULL;

    if ((visible && !map_views(allocation)) || !make_block(allocation)) {
        memory_free(allocation, occasion);
        return NULL;
    }
    allocation->live = true;
    return allocation;
}

Allocation *memory_register(u64 address, u64 size, int device, Occasion occasion) {
    Allocation wanted = {.base = address,
                         .size = size,
                         .data = memory_pointer(address),
                         .live = true,
                         .kind = MEMORY_REGISTERED,
                         .device = device,
                         .allocated = occasion};
    if (remote_in_use()) return remote_allocate(&wanted);
    Allocation *allocation = xalloc(sizeof *allocation);
    *allocation = wanted;
    pthread_mutex_lock(&lock);
    allocation->serial = ++serials;
    pthread_mutex_unlock(&lock);

    pthread_rwlock_wrlock(&registered_lock);
    size_t after = spans_after(&registered, address + size - 1);
    const Allocation *last = after ? registered.items[after - 1] : NULL;
    bool added = (!last || last->base + last->size <= address) && !space_contains(address) &&
                 make_block(allocation);
    if (added) spans_insert(&registered, allocation);
    pthread_rwlock_unlock(&registered_lock);
    if (added) return allocation;
    free(allocation);
    return NULL;
}

void memory_free(Allocation *allocation, Occasion occasion) {
    allocation->freed = occasion;
    allocation->live = false;
    if (allocation->fetched) {
        remote_release(allocation);
        free_block(allocation);
        return;
    }
    if (allocation->kind == MEMORY_REGISTERED) {
        pthread_rwlock_wrlock(&registered_lock);
        spans_remove(&registered, spans_after(&registered, allocation->base) - 1);
        pthread_rwlock_unlock(&registered_lock);
        free_block(allocation);
        return;
    }
    if (memory_host_visible(allocation)) unmap_views(allocation);
    free_block(allocation);

    pthread_mutex_lock(&lock);
    twice_mapped -= allocation->guardable;
    *usage(allocation->kind, allocation->device) -= allocation->size;
    if (!allocation->keeps_address) space_release(allocation);
    pthread_mutex_unlock(&lock);
}

bool memory_revive(Allocation *allocation) {
    allocation->all_defined = false;
    allocation->defined_lines = 0;
    if (!make_block(allocation)) return false;
    pthread_mutex_lock(&lock);
    allocation->serial = ++serials;
    *usage(allocation->kind, allocation->device) += allocation->size;
    pthread_mutex_unlock(&lock);
    return allocation->live = true;
}

u64 memory_in_use(MemoryKind kind, int device) {
    pthread_mutex_lock(&lock);
    u64 bytes = *usage(kind, device);
    pthread_mutex_unlock(&lock);
    return bytes;
}

static COLD Allocation *registered_near(u64 address) {
    if (remote_in_use()) return remote_near(address);
    pthread_rwlock_rdlock(&registered_lock);
    Allocation *allocation = spans_nearest(&registered, address, REGISTERED_REACH);
    pthread_rwlock_unlock(&registered_lock);
    return allocation;
}

Allocation *memory_near(u64 address) {
    return space_contains(address) ? space_find(address) : registered_near(address);
}

bool memory_range_is_host(u64 address, u64 size) {
    u64 page = address / PAGE_BYTES * PAGE_BYTES;
    if (space_contains(address) || address + size < address) return false;
    if (remote_in_use() && !remote_host_can_read(address)) return false;
    return !msync(memory_pointer(page), address - page + size, MS_ASYNC);
}

bool memory_is_host(u64 address) { return memory_range_is_host(address, 1); }

void memory_each(void (*visit)(Allocation *allocation, void *context), void *context) {
    space_each(visit, context);
    remote_each(visit, context);
}
