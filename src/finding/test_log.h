// Tells the launcher which test each finding belongs to. A finding is sent once and then only
// counted, so what matters is how the counts have grown between the start and the end of a test.
//
// The journal names the test that is under way. Whenever that changes, the process adds to its log,
// a text file beside the journal, what has happened since the last change:
//
//     count KEY TOTAL                             for each finding whose count has changed
//     skipped                                     if the test that has ended was skipped
//     test MILLISECONDS CHECKED UNCHECKED NAME    that has ended, with the launches so far
//
// The name is empty for the time between tests.
#pragma once
#include "base/base.h"

#include <inttypes.h>

// Formats for the files in the folder of the journals, each with that folder and a number.
#define TEST_LOG_PATH "%s/tests-%016" PRIx64
// What the first process of a CTest test has found out about it: texts that each end with a NUL.
#define CTEST_RUN_PATH "%s/" CTEST_RUN "%016" PRIx64
#define CTEST_RUN "ctest-"

// A process of that test makes the first of these as it ends, if it has a finding. The test's first
// process then makes the second. The launcher answers with a byte, the status that the test should
// have, and the text of its findings.
#define CTEST_SUSPECT_PATH "%s/suspect-%016" PRIx64
#define CTEST_QUESTION_PATH "%s/" CTEST_QUESTION "%016" PRIx64
#define CTEST_ANSWER_PATH "%s/verdict-%016" PRIx64
#define CTEST_QUESTION "judge-"

// The order of texts of CTEST_RUN_PATH. The arguments follow them, and then a hash of each
// environment variable.
typedef enum CtestField {
    CTEST_PROGRAM, // ctest itself
    CTEST_BUILD_FOLDER,
    CTEST_CONFIGURATION,
    CTEST_WORKING_FOLDER,
    CTEST_ARGUMENT_COUNT,
    CTEST_FIELD_COUNT,
} CtestField;

// An environment variable with the launcher's own PYTEST_CURRENT_TEST, which names no test of the
// program's.
#define TEST_AROUND_LAUNCHER "WARPGRIND_OUTER_TEST"

// Ends the test that is under way, if any, and begins this one unless the name is empty.
void test_log_switch(const char *name);
// The framework has skipped the test that is under way, or the rest of it.
void test_log_skip(void);
