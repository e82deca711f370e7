#include "code/ptx/loc_history.h"

typedef VEC(size_t) LocIndexes; // rising

// NULL if all lie before the cursor.
static const size_t *first_from(const LocIndexes *indexes, size_t cursor) {
    size_t low = 0, high = indexes ? indexes->count : 0;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (indexes->items[middle] < cursor)
            low = middle + 1;
        else
            high = middle;
    }
    return indexes && low < indexes->count ? &indexes->items[low] : NULL;
}

const Place *loc_history_expected(const LocHistory *history, u64 spelling) {
    const size_t *index = first_from(map_get(&history->indexes, spelling), history->cursor);
    return index ? history->places.items[*index] : NULL;
}

static LocIndexes *indexes_of(LocHistory *history, u64 key) {
    LocIndexes *indexes = map_get(&history->indexes, key);
    if (!indexes) map_put(&history->indexes, key, indexes = xalloc(sizeof *indexes));
    return indexes;
}

void loc_history_add(LocHistory *history, u64 spelling, const Place *place) {
    size_t index = history->places.count;
    LocIndexes *same = indexes_of(history, (uintptr_t)place),
               *alike = indexes_of(history, spelling);
    // A place that comes again, and not next in the original, may be the start of a copy.
    const size_t *next = first_from(same, history->cursor);
    history->cursor = 1 + (next ? *next : same->count ? VEC_LAST(same) : index);
    VEC_PUSH(same, index);
    VEC_PUSH(alike, index);
    VEC_PUSH(&history->places, place);
}

void loc_history_free(LocHistory *history) {
    for (size_t i = 0; i < history->indexes.capacity; i++) {
        LocIndexes *indexes = history->indexes.entries[i].value;
        if (indexes) VEC_FREE(indexes);
        free(indexes);
    }
    map_free(&history->indexes);
    VEC_FREE(&history->places);
}
