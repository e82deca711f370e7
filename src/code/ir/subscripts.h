// The detail of OP_SUBSCRIPT: an array that lies inside another object.
#pragma once
#include "base/base.h"

typedef struct InnerArray {
    const char *member; // its name in a struct; NULL for a row
    u64 count, element_size;
} InnerArray;
