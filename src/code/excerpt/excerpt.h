// Cuts PTX down to one kernel and what it can call, for a file that others will see. It has no
// comments, no folders, no initial values and no debug information on anything else. A kernel that
// this one launches is left with an empty body.
#pragma once
#include "code/excerpt/aliases.h"

typedef struct ExcerptUnit {
    const char *text; // terminated
    char *excerpt;    // the result, on the heap; NULL if nothing of this unit is needed
} ExcerptUnit;

// `roots` are the kernel, and then the functions that it may call through pointers.
bool excerpt_make(ExcerptUnit *units, size_t unit_count, const char *const *roots,
                  size_t root_count, Aliases *aliases, Error *error);
