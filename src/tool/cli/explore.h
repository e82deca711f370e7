// --explore: the same program under many seeds.
#pragma once
#include "tool/cli/run.h"

// `ending` is that of the first run that failed, if one did.
bool explore(const Options *options, const char *program, Report *report, Ending *ending,
             Error *error);
