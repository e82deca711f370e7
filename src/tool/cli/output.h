// The log and the report files.
#pragma once
#include "tool/cli/options.h"

typedef struct Output {
    FILE *log;
    FILE *files[FORMAT_COUNT];
} Output;

// Opens every file that it can, so that a wrong path costs no run. The log is always usable.
bool output_open(Output *output, const Options *options, Error *error);
bool output_write(Output *output, const Options *options, const Report *report);
