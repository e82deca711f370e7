// Tells the pytest plugin what each test has caused, while the program runs. The plugin leaves a
// file named "tests" among the journals. To ask, it adds question-PID. It then gets answer-PID: a
// line with the verdict, and the text of that process's findings since its last question.
// A test of CTest's asks as it ends, by the files of finding/test_log.h.
#pragma once
#include "tool/cli/journals.h"
#include "tool/cli/options.h"

bool tests_are_running(const Journals *journals);
void tests_answer(const Options *options, const Journals *journals);
