// --reproducer: chooses among the launches that a run has saved, and has one made small.
#pragma once
#include "tool/cli/destination.h"
#include "tool/cli/options.h"

bool reproducer_prepare(Options *options, Error *error); // before the run

// Once the report is final. A remark in it says what the file holds, or why there is none. False
// only if the file could not be written.
bool reproducer_save(const Options *options, const Destination *to, Report *report);
