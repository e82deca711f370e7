// Reads what the processes have counted; finding/coverage_file.h has the format.
#pragma once
#include "tool/cli/journals.h"
#include "tool/report/report.h"

void coverage_files_read(const Journals *journals, Report *report);
