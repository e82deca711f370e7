// The table of texture and surface objects. A handle is a position in it, from 1.
#include "device/texture.h"

enum { CAPACITY = 1 << 20, FRESH_BEFORE_REUSE = 1 << 14 };

static Texture *table[CAPACITY];
static u64 count, reuse_cursor, destroyed_count;

const Texture *texture_find(u64 handle) {
    return handle < CAPACITY ? __atomic_load_n(&table[handle], __ATOMIC_ACQUIRE) : NULL;
}

u64 texture_create(const Texture *texture) {
    bool full = count + 1 == CAPACITY;
    if (destroyed_count > (full ? 0 : FRESH_BEFORE_REUSE)) {
        do reuse_cursor = reuse_cursor % count + 1;
        while (!table[reuse_cursor]->destroyed.call);
        destroyed_count--;
        *table[reuse_cursor] = *texture;
        return reuse_cursor;
    }
    if (full) return 0;
    Texture *copy = xalloc(sizeof *copy);
    *copy = *texture;
    __atomic_store_n(&table[++count], copy, __ATOMIC_RELEASE);
    return count;
}

void texture_destroy(u64 handle, Occasion occasion) {
    table[handle]->destroyed = occasion;
    destroyed_count++;
}
