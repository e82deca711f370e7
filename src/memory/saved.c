#include "memory/saved.h"

#include "memory/backend.h"
#include "memory/spans.h"
#include "memory/storage.h"
#include "memory/zeroed.h"

#include <pthread.h>

// What is allocated during the replay lies from here on, in the middle of slots of its own.
#define FRESH_ADDRESSES (UINT64_C(1) << 53)
enum { FRESH_SLOT_BITS = 32, FRESH_SLOTS = 1 << 22 };
enum { LEAST_REACH = 1 << 20 }; // another seed may stray further than the saved run did

typedef struct ReplayedAllocation {
    Allocation allocation;
    u64 reach;
    u8 *copy; // holds its bytes, where its storage cannot
} ReplayedAllocation;

static const MemoryBackend saved_memory;
static Spans saved;
static VEC(Range) host;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Allocation **fresh; // by slot
static u64 fresh_count;

static u64 copy_bytes(const Allocation *allocation) {
    return align_up(allocation->size, PAGE_BYTES) + 2 * LINE_BYTES;
}

static void release(Allocation *allocation) {
    ReplayedAllocation *own = (ReplayedAllocation *)allocation;
    zeroed_free(own->copy, copy_bytes(allocation), DENSITY_DENSE);
    own->copy = NULL;
    storage_free(allocation);
}

static bool place_fresh(Allocation *allocation) {
    u64 slots = (allocation->size >> (FRESH_SLOT_BITS - 1)) + 1;
    pthread_mutex_lock(&lock);
    u64 first = fresh_count;
    bool fits = slots <= FRESH_SLOTS - first;
    for (u64 i = 0; fits && i < slots; i++) fresh[first + i] = allocation;
    allocation->base =
        FRESH_ADDRESSES + (first << FRESH_SLOT_BITS) + (slots << (FRESH_SLOT_BITS - 2));
    if (fits) __atomic_store_n(&fresh_count, first + slots, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&lock);
    return fits;
}

static Allocation *allocate(const Allocation *wanted) {
    ReplayedAllocation *own = xalloc(sizeof *own);
    Allocation *allocation = &own->allocation;
    *allocation = *wanted;
    allocation->backend = &saved_memory;
    if (wanted->base) spans_insert(&saved, allocation);
    if (!wanted->base && !place_fresh(allocation)) return free(own), NULL;
    // Bytes must lie as far into a line as their address does, to keep an access's alignment.
    if (memory_host_visible(allocation) || allocation->base % LINE_BYTES)
        own->copy = zeroed_require(copy_bytes(allocation), DENSITY_DENSE);
    u8 *data = allocation->data = own->copy ? own->copy + allocation->base % LINE_BYTES : NULL;
    if (!(wanted->base ? storage_make_blank : storage_make)(allocation)) return NULL;
    if (data) allocation->data = data;
    allocation->live = true;
    return allocation;
}

static bool was_host(u64 address) {
    VEC_EACH (range, &host)
        if (address < range->end) return address >= range->begin;
    return false;
}

static Allocation *near(u64 address) {
    u64 slot = (address - FRESH_ADDRESSES) >> FRESH_SLOT_BITS;
    if (slot < __atomic_load_n(&fresh_count, __ATOMIC_ACQUIRE)) return fresh[slot];
    Allocation *nearest = spans_nearest(&saved, address, UINT64_MAX);
    if (!nearest) return NULL;
    u64 end = nearest->base + nearest->size;
    u64 distance = address < nearest->base ? nearest->base - address
                   : address < end         ? 0
                                           : address - end + 1;
    if (distance <= ((const ReplayedAllocation *)nearest)->reach) return nearest;
    return distance <= LEAST_REACH && !was_host(address) ? nearest : NULL;
}

static bool host_can_read(u64 address) { return (void)address, false; }

// An allocation may have several slots.
static bool is_first_slot(u64 slot) { return !slot || fresh[slot] != fresh[slot - 1]; }

static void each(AllocationVisitor *visit, void *context) {
    VEC_EACH (one, &saved)
        if ((*one)->live && (*one)->kind != MEMORY_REGISTERED) visit(*one, context);
    for (u64 slot = 0; slot < fresh_count; slot++)
        if (is_first_slot(slot) && fresh[slot]->live) visit(fresh[slot], context);
}

static const MemoryBackend saved_memory = {.holds_bytes = true,
                                           .allocate = allocate,
                                           .release = release,
                                           .near = near,
                                           .host_can_read = host_can_read,
                                           .each = each,
                                           .was_host = was_host};

void saved_memory_use(void) {
    if (!fresh) fresh = (Allocation **)zeroed_require(FRESH_SLOTS * sizeof *fresh, DENSITY_SPARSE);
    memory_use_backend(&saved_memory);
}

Allocation *saved_memory_add(Allocation wanted, u64 reach) {
    Allocation *allocation = memory_make(wanted);
    if (!allocation) out_of_memory();
    ((ReplayedAllocation *)allocation)->reach = reach;
    return allocation;
}

void saved_memory_add_host(Range addresses) { VEC_PUSH(&host, addresses); }

// Records are kept, as those of any backend are.
void saved_memory_clear(void) {
    VEC_EACH (one, &saved)
        if ((*one)->live) memory_free(*one, (Occasion){0});
    for (u64 slot = 0; slot < fresh_count; slot++)
        if (fresh[slot]->live) memory_free(fresh[slot], (Occasion){0});
    saved.count = host.count = fresh_count = 0;
}
