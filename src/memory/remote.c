#include "memory/remote.h"

#include "memory/backend.h"
#include "memory/defined.h"
#include "memory/storage.h"
#include "memory/zeroed.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#define FARTHEST_STRAY (UINT64_C(1) << 32)

static const Remote *remote;
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static Spans all;

static pthread_mutex_t fetch_lock = PTHREAD_MUTEX_INITIALIZER;
static Spans fetched, shared;
static bool is_sharing;
static u64 rounds, fetching; // the round, or 0 between rounds

static const MemoryBackend remote_memory;

// The copy starts as far into a line as the original does, so that accesses keep their alignment.
static u64 copy_bytes(const Allocation *allocation) { return allocation->size + 2 * LINE_BYTES; }

static bool is_shared(const Allocation *allocation) {
    return allocation->data == memory_pointer(allocation->base);
}

static void make_copy(Allocation *allocation) {
    allocation->data =
        (u8 *)zeroed_require(copy_bytes(allocation), DENSITY_DENSE) + allocation->base % LINE_BYTES;
}

static void free_copy(Allocation *allocation) {
    if (allocation->data && !is_shared(allocation))
        zeroed_free(allocation->data - allocation->base % LINE_BYTES, copy_bytes(allocation),
                    DENSITY_DENSE);
    allocation->data = NULL;
}

static void release(Allocation *allocation) {
    free_copy(allocation);
    storage_free(allocation);
}

void remote_forget(u64 base, u64 size) {
    pthread_rwlock_wrlock(&lock);
    for (size_t at = spans_after(&all, base + MAX(size, 1) - 1); at--;) {
        Allocation *old = all.items[at];
        if (old->base < base && old->base + old->size <= base) break;
        spans_remove(&all, at);
        if (old->live) memory_free(old, (Occasion){.call = "the driver"});
    }
    pthread_rwlock_unlock(&lock);
}

const Allocation *remote_last_live_in(u64 base, u64 size) {
    const Allocation *found = NULL;
    pthread_rwlock_rdlock(&lock);
    for (size_t at = spans_after(&all, base + size - 1); !found && at--;) {
        const Allocation *old = all.items[at];
        if (old->base < base && old->base + old->size <= base) break;
        if (old->live) found = old;
    }
    pthread_rwlock_unlock(&lock);
    return found;
}

static Allocation *enter(Allocation wanted) {
    Allocation *allocation = xalloc(sizeof *allocation);
    *allocation = wanted;
    allocation->backend = &remote_memory;
    if (!storage_make(allocation)) out_of_memory();
    make_copy(allocation);
    allocation->live = true;
    allocation->guardable = wanted.kind == MEMORY_PINNED && wanted.base % PAGE_BYTES == 0;
    remote_forget(wanted.base, wanted.size);
    pthread_rwlock_wrlock(&lock);
    spans_insert(&all, allocation);
    pthread_rwlock_unlock(&lock);
    return allocation;
}

void remote_define(Allocation *allocation) {
    if (!allocation->live || allocation->all_defined) return;
    defined_set(allocation, 0, allocation->size);
    defined_refresh(allocation);
}

Allocation *remote_adopt(Allocation wanted) {
    if (wanted.kind == MEMORY_DEVICE) wanted.kind = MEMORY_VARIABLE; // which starts as written
    return enter(wanted);
}

static Allocation *allocate(const Allocation *wanted) {
    Allocation placed = *wanted;
    if (!placed.base) placed.base = remote->place(wanted);
    if (!placed.base) return local_memory.allocate(wanted);
    Allocation *allocation = enter(placed);
    if (fetching && wanted->kind == MEMORY_HEAP) { // the GPU has nothing of it yet
        pthread_mutex_lock(&fetch_lock);
        allocation->fetched = fetching;
        VEC_PUSH(&fetched, allocation);
        pthread_mutex_unlock(&fetch_lock);
    }
    return allocation;
}

static void define_each(Allocation *allocation, void *context) {
    (void)context;
    remote_define(allocation);
}

void remote_define_all(void) { memory_each(define_each, NULL); }

// The driver reserves the GPU's addresses in the process too, without making them readable.
static bool host_can_read(u64 address) {
    int program_errno = errno;
    bool readable = !access((const char *)memory_pointer(address), F_OK) || errno != EFAULT;
    errno = program_errno;
    return readable;
}

static Allocation *nearest(u64 address, u64 reach) {
    pthread_rwlock_rdlock(&lock);
    Allocation *allocation = spans_nearest(&all, address, reach);
    pthread_rwlock_unlock(&lock);
    return allocation;
}

bool remote_knows(u64 base, u64 size) {
    const Allocation *known = nearest(base, 0);
    return known && known->live && known->base == base && known->size == size;
}

Allocation *remote_holding(u64 address) {
    Allocation *allocation = nearest(address, 0);
    return allocation && memory_holds(allocation, address, 1) ? allocation : NULL;
}

// Each has a page of padding or more. Other memory that the host reaches may share its pages.
static Allocation *own_near(u64 address) {
    Allocation *near = nearest(address, PAGE_BYTES);
    if (!near || !near->allocated.call || address < near->base) return NULL;
    if (near->kind == MEMORY_DEVICE) return near;
    bool in_pages = address - near->base < align_up(near->size, PAGE_BYTES);
    return near->kind == MEMORY_PINNED && near->guardable && near->live && in_pages ? near : NULL;
}

static void refresh(Allocation *allocation) { remote->refresh(allocation); }

static Allocation *find(u64 address) {
    Allocation *near = nearest(address, FARTHEST_STRAY), found = {0};
    u64 reach =
        !near ? 0
              : near->size +
                    (near->allocated.call && near->kind != MEMORY_REGISTERED ? PAGE_BYTES : 0);
    if (near && address - near->base < reach) return near;
    if (!remote->discover(address, &found))
        return near && !memory_host_visible(near) && !host_can_read(address) ? near : NULL;
    pthread_mutex_lock(&fetch_lock);
    const Allocation *owner = nearest(found.base, 0);
    near =
        owner && owner->base == found.base ? nearest(address, FARTHEST_STRAY) : remote_adopt(found);
    pthread_mutex_unlock(&fetch_lock);
    return near;
}

static void bring(Allocation *allocation) {
    if (is_sharing && memory_host_visible(allocation)) {
        free_copy(allocation);
        allocation->data = memory_pointer(allocation->base);
        VEC_PUSH(&shared, allocation);
    } else {
        remote->fetch(allocation);
        VEC_PUSH(&fetched, allocation);
    }
}

static Allocation *find_and_fetch(u64 address) {
    Allocation *allocation = address >> 32 ? find(address) : nearest(address, 0);
    if (!fetching || !allocation || !allocation->live ||
        __atomic_load_n(&allocation->fetched, __ATOMIC_ACQUIRE) == fetching)
        return allocation;
    pthread_mutex_lock(&fetch_lock);
    if (allocation->fetched != fetching) {
        bring(allocation);
        __atomic_store_n(&allocation->fetched, fetching, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&fetch_lock);
    return allocation;
}

void remote_begin_fetching(bool shares_host) {
    fetched.count = 0;
    is_sharing = shares_host;
    fetching = ++rounds;
}

void remote_end_fetching(void) {
    fetching = 0;
    VEC_EACH (each, &shared)
        if (is_shared(*each)) make_copy(*each);
    shared.count = 0;
}

const Spans *remote_fetched(void) { return &fetched; }

void remote_each(AllocationVisitor *visit, void *context) {
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i]->live && all.items[i]->kind != MEMORY_REGISTERED)
            visit(all.items[i], context);
}

static void each_local_or_remote(AllocationVisitor *visit, void *context) {
    local_memory.each(visit, context);
    remote_each(visit, context);
}

static const MemoryBackend remote_memory = {.holds_bytes = false,
                                            .allocate = allocate,
                                            .release = release,
                                            .near = find_and_fetch,
                                            .host_can_read = host_can_read,
                                            .each = each_local_or_remote,
                                            .own_near = own_near,
                                            .refresh = refresh};

bool remote_owns(const Allocation *allocation) { return allocation->backend == &remote_memory; }

void remote_use(const Remote *chosen) {
    remote = chosen;
    memory_use_backend(&remote_memory);
}
