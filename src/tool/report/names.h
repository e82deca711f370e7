// Finds, in a source line, the variable that a location is about.
#pragma once
#include "finding/record.h"

// Part of a source file.
typedef struct Span {
    const char *start; // NULL for none
    size_t length;
} Span;

typedef struct Mention {
    Span name;       // "in"
    Span expression; // "in[g - R]"
} Mention;

// Empty unless the line leaves no doubt.
Mention mention_at(const Record *finding, size_t index);
