// The arithmetic of atomics and reductions.
#pragma once
#include "code/ir/site.h"

// Turns the words of `value`, which hold what was in memory, into what the site leaves there. A
// CAS is the caller's. In global memory an f32 sum flushes subnormals, as the hardware's does.
void combine(const Site *site, bool global, u32 *value, const u32 *operand);

// One atomic instruction on memory and operands that are defined, of at most 8 bytes a lane.
typedef struct Update {
    const Site *site;
    bool global;
    bool contended; // other host threads may use the same bytes
    bool flipped;   // a result: some lane changed the sign of a 32-bit integer
    u8 *data;
    const u32 *offsets;
    const u32 *operands[2], *expected[2]; // by word; the latter only for a CAS
    u32 *old[2];                          // likewise, or NULL; none of them is an operand
} Update;

// Makes the lanes' updates in order. It stops at a float that may not be finite, and returns the
// lanes that are left.
u32 combine_lanes(Update *update, u32 lanes);
