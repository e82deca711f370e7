// Text that is safe to show.
#pragma once
#include "base/base.h"

#include <stdio.h>

// Writes valid UTF-8 that cannot steer a terminal: other bytes and control characters become
// U+FFFD, tabs become spaces. Line feeds stay.
void write_printable(FILE *out, const char *text, size_t size);

// Sets the process's locale, so that is for warpgrind's own programs. The above does it too.
void read_as_utf8(void);
