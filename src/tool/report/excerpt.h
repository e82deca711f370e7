// A location's source line, split around the part to point at.
#pragma once
#include "finding/record.h"

// The three parts are printable. All are NULL if the line cannot be read.
typedef struct Excerpt {
    const char *before, *marked, *after;
    u32 column; // of the marked part, in bytes from 1
} Excerpt;

Excerpt excerpt_at(const Record *finding, size_t location);
