// A table from names to pointers. A zeroed one is empty. Not thread-safe.
#pragma once
#include "base/arena.h"
#include "base/map.h"

#include <string.h>

// Characters that need not end in a NUL.
typedef struct Text {
    const char *start;
    size_t length;
} Text;

static inline Text text_of(const char *string) { return (Text){string, strlen(string)}; }

static inline bool text_is(Text text, const char *string) {
    return text.length == strlen(string) && !memcmp(text.start, string, text.length);
}

typedef struct Names {
    Map map;
    Arena arena;
} Names;

void *names_get(const Names *names, Text name); // NULL if absent
// Where the name's value is kept, NULL at first. The name's characters must outlive the table.
void **names_slot(Names *names, Text name);
void names_free(Names *names);
