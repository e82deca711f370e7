// Which lines, branches and functions of the user's device code ran.
#pragma once
#include "base/map.h"
#include "finding/record.h"

#include <stdio.h>

typedef enum CoverageKind {
    COVERAGE_KERNEL,
    COVERAGE_FUNCTION,
    COVERAGE_LINE,
    COVERAGE_BRANCH
} CoverageKind;

typedef struct CoverageItem {
    CoverageKind kind;
    const char *file;
    u32 line;
    const char *name; // of a kernel or a function, mangled
    u64 id;           // of a branch; the same in every run of one build
    u64 counts[2];    // of threads; a branch has one for each way
} CoverageItem;

typedef struct Coverage {
    bool measured;
    VEC(CoverageItem) items;
    Map positions; // from 1, by all of an item but its counts
} Coverage;

void coverage_add(Coverage *coverage, CoverageItem item); // its counts, if it is known
void coverage_sort(Coverage *coverage);                   // by file, then by line

// These need the items sorted.
// The end of those that are of the same file as this one.
const CoverageItem *coverage_file_end(const Coverage *coverage, const CoverageItem *item);
// "45 of 50 lines, 10 of 12 branches, 3 of 4 kernels"
char *coverage_totals_text(const CoverageItem *begin, const CoverageItem *end);
// The totals and the kernels that never ran. Headings end with a colon, and names are indented.
Texts coverage_lines(const Coverage *coverage);
void lcov_write(FILE *out, const Coverage *coverage);
