// The names of the tests that CTest has run; src/host/ctest.c is the other side.
#pragma once
#include "finding/record.h"
#include "tool/cli/journals.h"

typedef struct CtestRun {
    u64 number;
    const char *name; // "A or B" if nothing tells them apart; NULL if CTest lists no such test
    Texts arguments;
} CtestRun;

typedef VEC(CtestRun) CtestRuns;

// In the order of CTest's lists. It runs CTest to get those, so the program must have ended.
CtestRuns ctest_runs(const Journals *journals);
