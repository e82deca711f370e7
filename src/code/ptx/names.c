#include "code/ptx/names.h"

typedef struct Entry {
    Text name;
    void *value;
    struct Entry *same_hash;
} Entry;

static Entry *find(Entry *entry, Text name) {
    while (entry && (entry->name.length != name.length ||
                     memcmp(entry->name.start, name.start, name.length) != 0))
        entry = entry->same_hash;
    return entry;
}

void *names_get(const Names *names, Text name) {
    Entry *entry = find(map_get(&names->map, hash_bytes(name.start, name.length)), name);
    return entry ? entry->value : NULL;
}

void **names_slot(Names *names, Text name) {
    u64 hash = hash_bytes(name.start, name.length);
    Entry *first = map_get(&names->map, hash), *entry = find(first, name);
    if (!entry) {
        entry = ARENA_NEW(&names->arena, Entry, 1);
        *entry = (Entry){name, NULL, first};
        map_put(&names->map, hash, entry);
    }
    return &entry->value;
}

void names_free(Names *names) {
    map_free(&names->map);
    arena_free(&names->arena);
}
