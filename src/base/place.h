// A position in the source of device code.
#pragma once
#include "base/base.h"

// Places are never freed, so findings may refer to them after their module is unloaded.
typedef struct Place {
    const char *file;           // NULL without line information
    const char *function;       // as the PTX spells it, usually mangled
    u32 line, column;           // from 1; 0 where unknown
    const struct Place *caller; // where this code was inlined or called, or NULL
} Place;
