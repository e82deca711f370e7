// --replay: a program of warpgrind's own takes the place of the user's, and runs a saved launch.
#pragma once
#include "finding/reproducer/reproducer.h"
#include "tool/cli/options.h"

// Checks the file, makes that program the command, and fills in the options that the file implies.
bool replay_prepare(Options *options, Report *report, Error *error);

const char *replay_program(Error *error);           // its path, or NULL
const char *replay_extent(const Reproducer *saved); // "2 of the 4,096 blocks of scan"
