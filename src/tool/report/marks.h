// Replaces the marks in a finding's texts; see finding/finding.h.
#pragma once
#include "finding/record.h"
#include "tool/report/tokens.h"

// The access at location 0, as the source has it.
typedef struct AccessNaming {
    bool is_read;        // the source could be read; if not, the rest is empty
    Span name;           // "grid"
    const char *element; // "grid[32][0]", or NULL
    Span expression;     // "grid[k][x]", where the element is unknown
} AccessNaming;

void marks_fill(Record *finding, const AccessNaming *access);
// The short name of the variable that a text shows with an index, or NULL.
const char *marks_variable(const char *text);
