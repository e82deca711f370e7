// Source code that a program compiles from a string, or from a file that it then deletes. A copy
// is kept beside the journals, and the compiler is told that the text comes from the file
// KEPT_SOURCE_FOLDER "HASH/NAME". That name depends only on the text, so code that a framework has
// cached in an earlier run still leads to it.
#pragma once
#include "base/base.h"

#define KEPT_SOURCE_FOLDER "/warpgrind-source/"
#define KEPT_SOURCE_PREFIX "source-" // of the copy's name, which ends with the hash

enum { KEPT_SOURCE_HASH_DIGITS = 16 };

// Keeps the text, and returns it behind a #line directive that gives that name. A text that has
// one already is only copied. Free the result.
char *kept_source_mark(const char *text, const char *name);
