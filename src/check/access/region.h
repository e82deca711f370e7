// One side of a copy, a memset or a library call: rows of bytes at an address of the program's.
#pragma once
#include "check/access/copy.h"
#include "check/streams/extents.h"

typedef struct Region {
    const char *name; // "the source"
    Touch touch;
    Pitched where;
    u64 width, height, depth; // none is 0
    bool needs_device;        // the call takes it for device memory
    bool is_operand;          // of a library's call, and not a side of a copy
    u64 excess;               // so many bytes at its end are not there, and that has been reported
    // Set by region_resolve.
    Allocation *allocation; // NULL for pageable memory
    u8 *data;
} Region;

// Finds the memory. Returns false after reporting why the call may not touch it.
bool region_resolve(Region *region, Occasion occasion);

// From the first byte to the end of the last row; saturates.
u64 region_span(const Region *region);
// For a region that has only `room` bytes of a buffer of `size`.
void region_help_with_size(Finding *finding, const Region *region, u64 size, u64 room);

// Rows are numbered through all slices. This is the distance of one from the first.
static inline u64 region_row(const Region *region, u64 row) {
    return row / region->height * region->where.slice_pitch +
           row % region->height * region->where.row_pitch;
}

static inline u64 region_rows(const Region *region) { return region->height * region->depth; }

// These two are for a region with an allocation.
static inline u64 region_offset(const Region *region, u64 row) {
    return region->where.address - region->allocation->base + region_row(region, row);
}
Extents region_bytes(const Region *region);

static inline bool region_on_device(const Region *region) {
    return region->allocation && !memory_host_visible(region->allocation);
}
