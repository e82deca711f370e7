// Tells whether bytes are unwritten because the launch that filled the rest was too small.
#pragma once
#include "check/init/history.h"
#include "check/streams/extents.h"

typedef enum ShortfallKind {
    SHORTFALL_NONE,
    SHORTFALL_PART_BLOCK,     // less than a block's worth is left, but the kernel tests no bound
    SHORTFALL_BLOCKS,         // the kernel's own bound would let more blocks through
    SHORTFALL_THREADS,        // likewise more threads of its only block
    SHORTFALL_NO_BLOCK_INDEX, // every block writes the same elements
} ShortfallKind;

typedef struct Shortfall {
    ShortfallKind kind;
    u32 axis;
    u32 needed;         // blocks or threads along it, where the kernel has a bound
    u64 offset;         // of a byte that is unwritten for this reason
    const Place *place; // of the store that would have written it
} Shortfall;

// Looks among these bytes of the allocation.
Shortfall shortfall_find(const Allocation *allocation, const History *history,
                         const Extents *bytes);
// Adds locations, the cause and help.
void shortfall_explain(Finding *finding, const Shortfall *shortfall, const LaunchInfo *launch);
