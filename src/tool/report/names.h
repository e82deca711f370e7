// Finds, in a source line, the variable that a location is about.
#pragma once
#include "finding/record.h"
#include "tool/report/tokens.h"

typedef struct Mention {
    Span name;       // "in"
    Span expression; // "in[g - R]"
    // The expression is a pointer, such as "in + i", and the call that it is given to accesses
    // memory there or further on.
    bool is_passed;
} Mention;

typedef VEC(Mention) Mentions;

// From the frame's column to the end of its statement or condition.
Span statement_at(const Frame *frame);
// The accesses that fit the location's role and the finding's memory space.
Mentions mentions_at(const Record *finding, size_t index);
// Empty unless the line leaves no doubt.
Mention mention_at(const Record *finding, size_t index);
