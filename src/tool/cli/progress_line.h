// The line on a terminal that says how far a long launch has come.
#pragma once
#include "tool/cli/journals.h"

void progress_line_show(const Journals *journals,
                        double seconds); // if standard error is a terminal
void progress_line_clear(void);
