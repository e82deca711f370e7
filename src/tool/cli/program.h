// What there is to run: a program that exists, or a source file once it is compiled.
#pragma once
#include "tool/cli/options.h"

// The path to execute, or NULL.
const char *program_prepare(const Options *options, Error *error);
const char *program_compile(const Options *options, Error *error);

// Why warpgrind may have seen no use of CUDA in this program.
const char *program_explain_silence(const char *path);
