// A table from names to pointers. A zeroed one is empty. Not thread-safe.
#pragma once
#include "base/arena.h"
#include "base/map.h"

#include <string.h>

// Characters that need not end in a NUL.
typedef struct Substring {
    const char *start;
    size_t length;
} Substring;

static inline Substring text_of(const char *string) { return (Substring){string, strlen(string)}; }

static inline bool text_is(Substring text, const char *string) {
    return text.length == strlen(string) && !memcmp(text.start, string, text.length);
}

typedef struct Names {
    Map map;
    Arena arena;
} Names;

void *names_get(const Names *names, Substring name); // NULL if absent
// Where the name's value is kept, NULL at first. The name's characters must outlive the table.
void **names_slot(Names *names, Substring name);
void names_free(Names *names);
