// Slots for allocations. The first allocations get slots so wide that even an index that wrapped
// at 32 bits stays inside; a program with very many gets narrower ones. A freed slot waits in a
// quarantine, so that a stale pointer still finds its allocation.
#include "memory/space.h"

#include "base/limits.h"
#include "memory/zeroed.h"

#include <sys/mman.h>

enum { SPACED_TIERS = 5, PACKED_TIER = SPACED_TIERS, TIERS };
enum { QUARANTINE_FREES = 1 << 14 };

// ThreadSanitizer leaves a program little address space.
#ifdef __SANITIZE_THREAD__
enum { WIDEST_TIER_BITS = 35 };
#else
enum { WIDEST_TIER_BITS = 43 };
#endif
enum { NARROWEST_TIER_BITS = 24, PACKED_SLOT_BITS = 17 };
_Static_assert(SPACE_PACKED_SLOT == 1 << PACKED_SLOT_BITS, "one size");

// Each tier has 2 to the power of this many slots, as far as the reservation allows.
static const u32 slot_count_bits[SPACED_TIERS] = {4, 7, 11, 16, 22};

typedef struct Slot {
    Allocation allocation;
    u64 released_at; // in frees since the start
} Slot;

typedef struct Tier {
    u32 slot_bits;
    u64 slot_count, used; // slots below `used` have records
    Slot *slots;
    Allocation *oldest, *newest; // the quarantine
} Tier;

static struct {
    u64 start, size; // size is 0 until the reservation is made
    u32 tier_bits;
    Tier tiers[TIERS];
    u64 frees;
} space;

static bool reserve(void) {
    for (u32 bits = WIDEST_TIER_BITS; bits >= NARROWEST_TIER_BITS; bits--) {
        u64 size = (u64)TIERS << bits;
        if (size > resource_limit(RLIMIT_AS) / 2) continue; // the rest is for the program
        void *start = mmap(NULL, size + SPACE_PACKED_SLOT, PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (start == MAP_FAILED) continue;
        space.start = align_up((uintptr_t)start, SPACE_PACKED_SLOT);
        space.tier_bits = bits;
        for (u32 t = 0; t < TIERS; t++) {
            Tier *tier = &space.tiers[t];
            tier->slot_bits = t == PACKED_TIER ? PACKED_SLOT_BITS : bits - slot_count_bits[t];
            tier->slot_bits = MAX(tier->slot_bits, PACKED_SLOT_BITS);
            tier->slot_count = UINT64_C(1) << MIN(bits - tier->slot_bits, 22);
        }
        __atomic_store_n(&space.size, size, __ATOMIC_RELEASE);
        return true;
    }
    return false;
}

static bool fits(const Tier *tier, u64 size) {
    return size <= UINT64_C(1) << (tier->slot_bits - 1);
}

static Slot *take_fresh(Tier *tier) {
    if (tier->used == tier->slot_count) return NULL;
    if (!tier->slots) tier->slots = zeroed_new(tier->slot_count * sizeof(Slot), DENSITY_SPARSE);
    if (!tier->slots) return NULL;
    __atomic_store_n(&tier->used, tier->used + 1, __ATOMIC_RELEASE);
    return &tier->slots[tier->used - 1];
}

static Slot *take_released(Tier *tier, u64 age) {
    Slot *slot = (Slot *)tier->oldest;
    if (!slot || space.frees - slot->released_at < age) return NULL;
    tier->oldest = slot->allocation.next;
    return slot;
}

// Near the middle, but scattered, so that no round distance leads from one allocation to another.
static Allocation *place(u32 t, Slot *slot, u64 size) {
    const Tier *tier = &space.tiers[t];
    u64 width = UINT64_C(1) << tier->slot_bits, index = (u64)(slot - tier->slots);
    u64 offset = (width - size) / 2 - hash_mix(t, index) % (width / 16);
    u64 start = space.start + ((u64)t << space.tier_bits) + index * width;
    // A program that reserves addresses may ask for an alignment up to their size.
    u64 alignment = MIN(width / 32, UINT64_C(1) << (63 - __builtin_clzll(MAX(size, 2 << 20))));
    slot->allocation.base = (start + offset) / alignment * alignment;
    return &slot->allocation;
}

static Allocation *take_spaced(u64 size) {
    // The widest slot that can be spared: half of each tier is kept for what needs it.
    u32 fitting = 0;
    for (; fitting < SPACED_TIERS && fits(&space.tiers[fitting], size); fitting++) {
        Tier *tier = &space.tiers[fitting];
        Slot *slot = take_released(tier, QUARANTINE_FREES);
        if (!slot && tier->used < tier->slot_count / 2) slot = take_fresh(tier);
        if (slot) return place(fitting, slot, size);
    }
    while (fitting--) {
        Slot *slot = take_fresh(&space.tiers[fitting]);
        if (!slot) slot = take_released(&space.tiers[fitting], 0);
        if (slot) return place(fitting, slot, size);
    }
    return NULL;
}

Allocation *space_take(u64 size, bool packed) {
    if (!space.size && !reserve()) return NULL;
    if (!packed) return take_spaced(size);
    Tier *tier = &space.tiers[PACKED_TIER];
    Slot *slot = take_released(tier, QUARANTINE_FREES);
    if (!slot) slot = take_fresh(tier);
    return slot ? place(PACKED_TIER, slot, size) : NULL;
}

void space_release(Allocation *allocation) {
    Tier *tier = &space.tiers[(allocation->base - space.start) >> space.tier_bits];
    ((Slot *)allocation)->released_at = ++space.frees;
    allocation->next = NULL;
    if (tier->oldest)
        tier->newest->next = allocation;
    else
        tier->oldest = allocation;
    tier->newest = allocation;
}

Range space_packed_range(void) {
    return (Range){space.start + ((u64)PACKED_TIER << space.tier_bits), space.start + space.size};
}

bool space_contains(u64 address) {
    u64 size = __atomic_load_n(&space.size, __ATOMIC_ACQUIRE);
    return size && address - space.start < size;
}

Allocation *space_find(u64 address) {
    u64 offset = address - space.start;
    const Tier *tier = &space.tiers[offset >> space.tier_bits];
    u64 index = (offset & ((UINT64_C(1) << space.tier_bits) - 1)) >> tier->slot_bits;
    if (index >= __atomic_load_n(&tier->used, __ATOMIC_ACQUIRE)) return NULL;
    return &tier->slots[index].allocation;
}

Allocation *space_find_or(u64 address, Allocation *(*otherwise)(u64 address)) {
    return space_contains(address) ? space_find(address) : otherwise(address);
}

void space_each(AllocationVisitor *visit, void *context) {
    for (const Tier *tier = space.tiers; tier < space.tiers + TIERS; tier++)
        for (u64 i = 0; i < __atomic_load_n(&tier->used, __ATOMIC_ACQUIRE); i++)
            if (tier->slots[i].allocation.live) visit(&tier->slots[i].allocation, context);
}
