// Source files on disk.
#pragma once
#include "base/base.h"

// The text without a byte order mark; empty if the file cannot be read. It is never freed.
char *source_file_read(const char *path);

bool source_file_is_library(const char *path); // part of the toolkit, a framework or the system
