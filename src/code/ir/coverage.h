// Under --coverage, puts operations that count into a function as it is lowered. Otherwise these do
// nothing, and the code is as it would be without them.
#pragma once
#include "code/flow/coverage_points.h"
#include "code/ir/lower.h"

typedef struct CoverageLowering {
    CoveragePoints found;
    _Atomic u64 *counters; // NULL if nothing is counted
} CoverageLowering;

CoverageLowering coverage_lower_entry(Lower *lower);
void coverage_lower_point(Lower *lower, const CoverageLowering *coverage, u32 index);
