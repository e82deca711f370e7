#include "code/ptx/names.h"

typedef struct NameEntry {
    Substring name;
    void *value;
    struct NameEntry *same_hash;
} NameEntry;

static NameEntry *find(NameEntry *entry, Substring name) {
    while (entry && (entry->name.length != name.length ||
                     memcmp(entry->name.start, name.start, name.length) != 0))
        entry = entry->same_hash;
    return entry;
}

void *names_get(const Names *names, Substring name) {
    NameEntry *entry = find(map_get(&names->map, hash_bytes(name.start, name.length)), name);
    return entry ? entry->value : NULL;
}

void **names_slot(Names *names, Substring name) {
    u64 hash = hash_bytes(name.start, name.length);
    NameEntry *first = map_get(&names->map, hash), *entry = find(first, name);
    if (!entry) {
        entry = ARENA_NEW(&names->arena, NameEntry, 1);
        *entry = (NameEntry){name, NULL, first};
        map_put(&names->map, hash, entry);
    }
    return &entry->value;
}

void names_free(Names *names) {
    map_free(&names->map);
    arena_free(&names->arena);
}
