// A sorted list of allocations.
#include "memory/spans.h"

#include <string.h>

size_t spans_after(const Spans *spans, u64 address) {
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (spans->items[middle]->base <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void spans_insert(Spans *spans, Allocation *allocation) {
    size_t index = spans_after(spans, allocation->base);
    VEC_RESERVE(spans, spans->count + 1);
    memmove(spans->items + index + 1, spans->items + index,
            (spans->count++ - index) * sizeof(Allocation *));
    spans->items[index] = allocation;
}

void spans_remove(Spans *spans, size_t index) {
    memmove(spans->items + index, spans->items + index + 1,
            (--spans->count - index) * sizeof(Allocation *));
}

Allocation *spans_nearest(const Spans *spans, u64 address, u64 reach) {
    size_t index = spans_after(spans, address);
    Allocation *below = index ? spans->items[index - 1] : NULL;
    Allocation *above = index < spans->count ? spans->items[index] : NULL;
    if (below && address - below->base < below->size) return below;
    u64 past = below ? address - below->base - below->size : UINT64_MAX;
    u64 before = above ? above->base - address : UINT64_MAX;
    if (MIN(past, before) > reach) return NULL;
    return past <= before ? below : above;
}
