#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CHUNK_BYTES = 4096, LARGEST_CHUNK_BYTES = 1 << 20 };

typedef struct ArenaChunk {
    struct ArenaChunk *older;
    size_t size;
} ArenaChunk;

void *arena_alloc(Arena *arena, size_t size) {
    size = align_up(MAX(size, 1), 16);
    if (!arena->chunks || size > (size_t)(arena->end - arena->next)) {
        size_t usual = arena->chunks ? arena->chunks->size * 2 : FIRST_CHUNK_BYTES;
        size_t room = MAX(size, MIN(usual, LARGEST_CHUNK_BYTES));
        ArenaChunk *chunk = xalloc(sizeof *chunk + room);
        *chunk = (ArenaChunk){arena->chunks, room};
        *arena = (Arena){chunk, (u8 *)(chunk + 1), (u8 *)(chunk + 1) + room};
    }
    arena->next += size;
    return arena->next - size;
}

void *arena_copy(Arena *arena, const void *bytes, size_t size) {
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_text(Arena *arena, const char *text, size_t length) {
    return memcpy(arena_alloc(arena, length + 1), text, length);
}

void arena_free(Arena *arena) {
    for (ArenaChunk *chunk = arena->chunks, *older; chunk; chunk = older) {
        older = chunk->older;
        free(chunk);
    }
    *arena = (Arena){0};
}
