// Blocks of zeroed memory: small ones from the heap, large ones straight from the kernel.
#include "memory/zeroed.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MAPPED_FROM = 128 << 10, HUGE_FROM = 1 << 20, HUGE_PAGE = 2 << 20 };

static bool is_huge(size_t size, Density density) {
    return density == DENSITY_DENSE && size >= HUGE_FROM;
}

static u8 *map(size_t size) {
    void *block = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return block == MAP_FAILED ? NULL : block;
}

static u8 *map_huge(size_t size) {
    u8 *wide = map(size + HUGE_PAGE);
    if (!wide) return NULL;
    size_t lead = -(uintptr_t)wide % HUGE_PAGE;
    if (lead) munmap(wide, lead);
    munmap(wide + lead + size, HUGE_PAGE - lead);
    madvise(wide + lead, size, MADV_HUGEPAGE);
    return wide + lead;
}

void *zeroed_new(size_t size, Density density) {
    if (is_huge(size, density)) return map_huge(align_up(size, HUGE_PAGE));
    if (size >= MAPPED_FROM) return map(size);
    void *block = aligned_alloc(64, align_up(MAX(size, 1), 64));
    return block ? memset(block, 0, size) : NULL;
}

void *zeroed_require(size_t size, Density density) {
    void *block = zeroed_new(size, density);
    if (!block) out_of_memory();
    return block;
}

void zeroed_free(void *block, size_t size, Density density) {
    if (size < MAPPED_FROM)
        free(block);
    else if (block)
        munmap(block, is_huge(size, density) ? align_up(size, HUGE_PAGE) : size);
}

// A page that is not resident may be in swap, so it is dropped and not just left alone. Dropping
// one that is resident would only make the next use slower.
void zeroed_clear(u8 *bytes, size_t size) {
    while (size) {
        size_t part = MIN(size, HUGE_PAGE - (uintptr_t)bytes % HUGE_PAGE);
        unsigned char resident;
        if (part < HUGE_PAGE || mincore(bytes, 1, &resident) || resident & 1 ||
            madvise(bytes, part, MADV_DONTNEED))
            memset(bytes, 0, part);
        bytes += part, size -= part;
    }
}
