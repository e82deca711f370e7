// One checked run of the program.
#pragma once
#include "tool/cli/ending.h"
#include "tool/cli/options.h"
#include "tool/cli/process.h"

// Makes every later child load warpgrind's library.
bool run_prepare(bool on_gpu, Error *error);

// Adds what the run found to the report. Fails only if the program cannot be started.
bool run_checked(const Options *options, const char *program, Streams streams, Report *report,
                 Ending *ending, Error *error);
