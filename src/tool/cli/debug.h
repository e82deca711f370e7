// --debug and --dap: runs the program for the debugger.
#pragma once
#include "tool/cli/ending.h"

// The report is that of the last run.
bool debug_checked(Options *options, Report *report, Ending *ending, Error *error);
