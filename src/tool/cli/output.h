// The log and the report files.
#pragma once
#include "tool/cli/destination.h"
#include "tool/cli/options.h"

typedef struct Output {
    Destination log;
    Destination files[FORMAT_COUNT]; // those with a name
} Output;

// Checks every file, so that a wrong path costs no run. One that fails is left out, and the log
// then goes to a standard stream.
bool output_open(Output *output, const Options *options, Error *error);
bool output_write(const Output *output, const Options *options, const Report *report);
