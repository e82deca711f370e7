// What --coverage counts in a function: the user's own lines, and the choices that are made in
// them.
#pragma once
#include "code/ptx/ptx.h"

// The counters that are raised just before an instruction; 0 is none.
typedef struct CoveragePoint {
    u32 line;
    u32 branch;                  // and the one after it
    const PtxOperand *condition; // of the branch
} CoveragePoint;

typedef struct CoveragePoints {
    CoveragePoint *points; // one for each instruction
    u32 counter_count;     // counter 0 is that of the function's entry
    char *description;     // as finding/coverage_file.h has it; NULL if no line is the user's
    bool has_lines;        // anyone's
} CoveragePoints;

CoveragePoints coverage_points_find(const PtxFunction *function, const PtxBody *body);
void coverage_points_free(CoveragePoints *points);

// Describes all the functions of some PTX, so that those which never run are known.
void coverage_points_list(const char *text, size_t size);
