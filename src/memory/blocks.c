// A byte of shadow stands for 16 bytes of the heap, glibc's alignment. Only those of a block's
// first and last byte are set, so a block of any size costs two stores.
#include "memory/blocks.h"

#include "memory/memory.h"

#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

enum { GRAIN = 16, ZONE_BITS = 22, ZONE_GRAINS = 1 << ZONE_BITS, ZONES = 1 << 21 };
enum { BEGINS = 0x80, MARKED = 0x40, ENDS = 0x20, LAST_BYTE = GRAIN - 1 };

#define ALL_GRAINS ((u64)ZONES << ZONE_BITS)
#define FARTHEST_START (UINT64_C(1) << 34) // in grains

static u8 *zones[ZONES];

static u8 *shadow_of(u64 grain) {
    if (grain >= ALL_GRAINS) return NULL;
    u8 *zone = __atomic_load_n(&zones[grain >> ZONE_BITS], __ATOMIC_ACQUIRE);
    return zone ? zone + grain % ZONE_GRAINS : NULL;
}

static COLD u8 *make_shadow(u64 grain) {
    if (grain >= ALL_GRAINS) return NULL;
    u8 *none = NULL, *zone = mmap(NULL, ZONE_GRAINS, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (zone == MAP_FAILED) return NULL;
    madvise(zone, ZONE_GRAINS, MADV_NOHUGEPAGE);
    if (!__atomic_compare_exchange_n(&zones[grain >> ZONE_BITS], &none, zone, false,
                                     __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        munmap(zone, ZONE_GRAINS);
    return shadow_of(grain);
}

static u8 mark_at(u64 grain) {
    const u8 *shadow = shadow_of(grain);
    return shadow ? *shadow : 0;
}

void blocks_add(u64 start, u64 size) {
    if (!start || !size) return;
    u64 last = start + size - 1;
    u8 *begins = shadow_of(start / GRAIN) ?: make_shadow(start / GRAIN);
    u8 *ends = shadow_of(last / GRAIN) ?: make_shadow(last / GRAIN);
    if (!begins || !ends) return;
    *begins = 0;
    *ends = ENDS | last % GRAIN;
    *begins |= BEGINS;
}

// The allocator knows roughly where the block ends, to within a page. 0 if it has no end there.
static u64 end_of(u64 start) {
    u64 last = (start + malloc_usable_size(memory_pointer(start)) - 1) / GRAIN;
    for (u64 grain = last; grain >= start / GRAIN && last - grain <= PAGE_BYTES / GRAIN + 4;
         grain--)
        if (mark_at(grain) & ENDS) return grain * GRAIN + (mark_at(grain) & LAST_BYTE) + 1;
    return 0;
}

bool blocks_begin_at(u64 address) {
    return address % GRAIN == 0 && mark_at(address / GRAIN) & BEGINS;
}

u64 blocks_remove(u64 start) {
    if (!blocks_begin_at(start)) return 0;
    u64 end = end_of(start);
    *shadow_of(start / GRAIN) = 0;
    if (end) *shadow_of((end - 1) / GRAIN) = 0;
    return end ? end - start : 0;
}

bool blocks_is_marked(u64 start) { return start % GRAIN == 0 && mark_at(start / GRAIN) & MARKED; }

void blocks_mark(u64 start) {
    if (blocks_begin_at(start)) *shadow_of(start / GRAIN) |= MARKED;
}

// How many grains from this one on, in a direction of 1 or -1, are known at a glance to be blank.
static u64 blank_run(u64 grain, int direction) {
    const u8 *shadow = shadow_of(grain);
    u64 in_zone = direction > 0 ? ZONE_GRAINS - grain % ZONE_GRAINS : grain % ZONE_GRAINS + 1;
    if (!shadow) return in_zone;
    u64 count = 0;
    for (u64 eight; count + 8 <= MIN(in_zone, 256); count += 8) {
        memcpy(&eight, direction > 0 ? shadow + count : shadow - count - 7, sizeof eight);
        if (eight) break;
    }
    return count ? count : !*shadow;
}

bool blocks_meet_edge(u64 address, u64 size) {
    u64 last_byte = address + size < address ? UINT64_MAX : address + size - 1;
    u64 first = address / GRAIN, last = MIN(last_byte / GRAIN, ALL_GRAINS - 1);
    if (mark_at(first - 1) & ENDS && !(mark_at(first) & BEGINS)) return true;
    for (u64 grain = first, blank; grain <= last; grain += MAX(blank, 1)) {
        if ((blank = blank_run(grain, 1))) continue;
        u8 mark = mark_at(grain);
        if (mark & BEGINS && grain > first) return true;
        if (mark & ENDS && grain * GRAIN + (mark & LAST_BYTE) < last_byte) return true;
    }
    return false;
}

// glibc keeps a block's size before it, with three flags.
static u64 header_of(u64 start) { return *(const u64 *)memory_pointer(start - sizeof(u64)); }

// A library may free a block behind our back, so its marks count only if its header fits them.
Range blocks_around(u64 address) {
    u64 grain = address / GRAIN;
    for (u64 step; !(mark_at(grain) & BEGINS); grain -= step) {
        step = MAX(blank_run(grain, -1), 1);
        if (step > grain || address / GRAIN - grain > FARTHEST_START) return (Range){0, 0};
    }
    u64 start = grain * GRAIN;
    if (!memory_is_host(start - GRAIN)) return (Range){0, 0};
    u64 room = header_of(start) & ~UINT64_C(7);
    if (address - start >= room || !memory_is_host(start + room - GRAIN - 1)) return (Range){0, 0};
    u64 end = end_of(start);
    return (Range){end ? start : 0, end};
}

bool blocks_has_own_pages(u64 start, u64 size) {
    enum { IS_MAPPED = 2 };
    return blocks_begin_at(start) && header_of(start) & IS_MAPPED && end_of(start) == start + size;
}
