// Many small allocations that are released together. A zeroed arena is empty. Not thread-safe.
#pragma once
#include "base/base.h"

typedef struct Arena {
    struct ArenaChunk *chunks;
    u8 *next, *end;
} Arena;

void *arena_alloc(Arena *arena, size_t size); // zeroed, on a 16-byte boundary
void *arena_copy(Arena *arena, const void *bytes, size_t size);
char *arena_text(Arena *arena, const char *text, size_t length); // adds the terminator
void arena_free(Arena *arena);                                   // leaves it empty and usable

#define ARENA_NEW(arena, Type, count) ((Type *)arena_alloc(arena, sizeof(Type) * (count)))
