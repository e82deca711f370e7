// One checked run of the program.
#pragma once
#include "tool/cli/ending.h"
#include "tool/cli/options.h"
#include "tool/cli/process.h"

// Finds or compiles the program, and makes every later child load warpgrind's library. Returns its
// path, or NULL.
const char *run_prepare(Options *options, Error *error);

// Adds what the run found to the report. Fails only if the program cannot be started.
bool run_checked(const Options *options, const char *program, Streams streams, Report *report,
                 Ending *ending, Error *error);

// The first part of that: makes the folder of a run, and puts the settings in the environment.
bool run_open(const Options *options, Journals *journals, Error *error);
