// Gives each finding the tests in which it happened, from the processes' logs (finding/test_log.h).
#pragma once
#include "tool/cli/ctest_names.h"
#include "tool/report/report.h"

typedef struct TestNames {
    const char *folder; // of the journals
    CtestRuns runs;
    Map runs_by_number;
    Map subdivided; // a set of the runs in which a framework named tests of its own
} TestNames;

TestNames test_names_begin(const Journals *journals); // once the program has ended

// The report's findings from `first` on are those of this journal. Those with no key of the
// journal's tell how the process ended, and go to the test that was then under way.
void test_names_attach(TestNames *names, const Journal *from, Report *report, size_t first);
// The same for findings that all tell of its end.
void test_names_attach_last(TestNames *names, const Journal *from, Report *report, size_t first);

void test_names_end(const TestNames *names, Report *report); // adds the tests that used no CUDA
