// Source files on disk.
#pragma once
#include "base/base.h"

// In a reproducer, what stands in place of the folder of a library's file.
#define LIBRARY_FOLDER "(library)/"

// From now on, paths come from a file that somebody else may have written, and none is looked at on
// disk. If `folder` is given, a file is read from there, by the last part of its path.
void source_files_distrust(const char *folder);
bool source_files_are_distrusted(void);

// The text without a byte order mark; empty if the file cannot be read. It is never freed.
char *source_file_read(const char *path);

bool source_file_is_library(const char *path); // part of the toolkit, a framework or the system
