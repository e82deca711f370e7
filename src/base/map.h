// A hash table from 64-bit keys to non-null pointers. A zeroed one is empty. Not thread-safe.
#pragma once
#include "base/base.h"

typedef struct MapEntry {
    u64 key;
    void *value; // NULL in an unused entry
} MapEntry;

typedef struct Map {
    MapEntry *entries;
    size_t count, capacity;
} Map;

void *map_get(const Map *map, u64 key); // NULL if absent
void map_put(Map *map, u64 key, void *value);
void *map_remove(Map *map, u64 key); // returns the value that was there
void map_free(Map *map);
void map_clear(Map *map); // empties it, and keeps its table if that is small
