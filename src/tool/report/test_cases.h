// The tests of a run, and what was found in each.
#pragma once
#include "tool/report/report.h"

// The test of that name, which is added if it is new. The pointer is good until the next call, and
// its name for ever.
TestCase *report_test(Report *report, const char *name, const char *program);

// Says that the finding happened in this test of the report.
void finding_add_test(Record *finding, const TestCase *test);
void finding_take_tests(Record *finding, const Record *other);
// "A, B and 3 more", or NULL if the finding is of no test.
char *finding_tests_text(const Record *finding);

// A report for each test, in their order, and a last one with what belongs to none.
Report *reports_by_test(const Report *report);

// Which tests have errors, and which were not checked in full. Headings end with a colon, and names
// are indented.
Texts failed_test_lines(const Report *report);

// A test may run several times, as in each rank or shard. It is skipped only if every run was.
static inline bool test_is_skipped(const TestCase *test) {
    return test->was_skipped && !test->was_completed;
}
