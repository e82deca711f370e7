// A growable array. A zeroed one is empty; growth moves the items.
#pragma once
#include "base/base.h"

#include <stdlib.h>

#define VEC(Type)                                                                                  \
    struct {                                                                                       \
        __typeof__(Type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

static inline void *vec_grown(void *items, size_t *capacity, size_t wanted, size_t item_size) {
    if (wanted <= *capacity) return items;
    *capacity = MAX(wanted, *capacity * 2 + 4);
    return xrealloc(items, *capacity * item_size);
}

#define VEC_RESERVE(vec, wanted)                                                                   \
    ((vec)->items = vec_grown((vec)->items, &(vec)->capacity, wanted, sizeof(*(vec)->items)))
#define VEC_PUSH(vec, ...)                                                                         \
    (VEC_RESERVE(vec, (vec)->count + 1), (vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++)
#define VEC_LAST(vec) ((vec)->items[(vec)->count - 1])
#define VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
// `item` points at each element in turn.
#define VEC_EACH(item, vec)                                                                        \
    for (__typeof__(*(vec)->items) *item = (vec)->items;                                           \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

// For qsort on u64 items, the least first.
static inline int compare_u64(const void *a, const void *b) {
    return (*(const u64 *)a > *(const u64 *)b) - (*(const u64 *)a < *(const u64 *)b);
}
