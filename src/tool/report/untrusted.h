// The findings of a replay quote a file that anybody may have written.
#pragma once
#include "finding/record.h"

// Keeps each text on one line, so that it cannot pass for a part of the report, and drops the
// frames that name nothing of the saved launch.
void untrusted_tame(Record *finding);

// A short name can be made to demangle into gigabytes.
bool untrusted_name_is_harmless(const char *mangled, char *(*demangle)(const char *mangled));
