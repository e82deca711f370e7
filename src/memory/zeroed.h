// Blocks of zeroed memory. Large ones cost nothing until they are touched.
#pragma once
#include "base/base.h"

typedef enum Density {
    DENSITY_SPARSE,
    DENSITY_DENSE, // likely to be touched all over, so worth huge pages
} Density;

// On a 64-byte boundary; NULL if the host cannot provide it.
void *zeroed_new(size_t size, Density density);
// For blocks that warpgrind cannot do without: aborts as xalloc does.
void *zeroed_require(size_t size, Density density);
void zeroed_free(void *block, size_t size, Density density); // accepts NULL

// Zeroes part of a block, and gives it no pages that it does not have yet.
void zeroed_clear(u8 *bytes, size_t size);
