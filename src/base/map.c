#include "base/map.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 16 };

static size_t home_of(const Map *map, u64 key) { return hash_mix(0, key) & (map->capacity - 1); }

static MapEntry *entry_for(const Map *map, u64 key) {
    size_t at = home_of(map, key);
    while (map->entries[at].value && map->entries[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

void *map_get(const Map *map, u64 key) { return map->count ? entry_for(map, key)->value : NULL; }

static void grow(Map *map) {
    Map old = *map;
    map->capacity = MAX(old.capacity * 2, FIRST_CAPACITY);
    map->entries = xalloc(map->capacity * sizeof(MapEntry));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].value) *entry_for(map, old.entries[i].key) = old.entries[i];
    free(old.entries);
}

void map_put(Map *map, u64 key, void *value) {
    if (map->count * 2 >= map->capacity) grow(map);
    MapEntry *entry = entry_for(map, key);
    map->count += !entry->value;
    *entry = (MapEntry){key, value};
}

void *map_remove(Map *map, u64 key) {
    void *value = map_get(map, key);
    if (!value) return NULL;
    size_t mask = map->capacity - 1, hole = (size_t)(entry_for(map, key) - map->entries);
    // Later entries of the same run move back, so that probing never stops short of them.
    for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        if (((at - home_of(map, map->entries[at].key)) & mask) < ((at - hole) & mask)) continue;
        map->entries[hole] = map->entries[at];
        hole = at;
    }
    map->entries[hole].value = NULL;
    map->count--;
    return value;
}

void map_free(Map *map) {
    free(map->entries);
    *map = (Map){0};
}

void map_clear(Map *map) {
    if (map->capacity > FIRST_CAPACITY) map_free(map);
    if (map->count) memset(map->entries, 0, map->capacity * sizeof(MapEntry));
    map->count = 0;
}
