// Blocks are cut from chunks, each twice as large as the one before until they fill a huge page.
#include "check/race/spills.h"

#include "memory/zeroed.h"

enum { DOUBLINGS = 5, KEPT_CHUNKS = 32 };

static size_t chunk_bytes(size_t index) {
    return (size_t)LARGEST_SPILL >> (DOUBLINGS - MIN(index, DOUBLINGS));
}

static void keep_chunks(Spills *spills, size_t kept) {
    while (spills->chunks.count > kept) {
        size_t last = --spills->chunks.count;
        zeroed_free(spills->chunks.items[last], chunk_bytes(last), DENSITY_DENSE);
    }
}

void spills_reset(Spills *spills) {
    keep_chunks(spills, KEPT_CHUNKS);
    spills->used_chunks = spills->unused_classes = spills->recent_count = 0;
    spills->has_settled = false;
    spills->next = spills->end = NULL;
}

void spills_free(Spills *spills) {
    keep_chunks(spills, 0);
    VEC_FREE(&spills->chunks);
}

static void next_chunk(Spills *spills, u64 *total) {
    size_t size = chunk_bytes(spills->used_chunks);
    if (spills->used_chunks == spills->chunks.count) {
        VEC_PUSH(&spills->chunks, zeroed_require(size, DENSITY_DENSE));
        __atomic_fetch_add(total, size, __ATOMIC_RELAXED);
    }
    spills->next = spills->chunks.items[spills->used_chunks++];
    spills->end = spills->next + size;
}

void *spills_take(Spills *spills, u32 class, size_t size, u64 *total) {
    if (spills->unused_classes >> class & 1 && spills->unused[class]) {
        void **block = spills->unused[class];
        spills->unused[class] = *block;
        return block;
    }
    while ((size_t)(spills->end - spills->next) < size) next_chunk(spills, total);
    spills->next += size;
    return spills->next - size;
}

void spills_give_back(Spills *spills, u32 class, void *block) {
    *(void **)block = spills->unused_classes >> class & 1 ? spills->unused[class] : NULL;
    spills->unused[class] = block;
    spills->unused_classes |= 1U << class;
}
