// The bytes of one lane of a target, with their definedness, in whatever storage they lie.
#pragma once
#include "engine/cpu/access/target.h"

typedef struct LaneValue {
    _Alignas(16) u32 words[MOST_ACCESS_WORDS]; // zero beyond the size
    u32 bits[MOST_ACCESS_WORDS];               // undefined ones; valid if `undefined`
    Origin origins[MOST_ACCESS_WORDS];         // likewise; 0 if this is the first read
    bool undefined;
} LaneValue;

void lane_value_read(const Warp *warp, const Target *target, u32 lane, u32 size, LaneValue *value);
void lane_value_write(Warp *warp, const Target *target, u32 lane, u32 size, const LaneValue *value);
// Writes it if the bytes still hold `old`.
bool lane_value_swap(Warp *warp, const Target *target, u32 lane, u32 size, const LaneValue *old,
                     const LaneValue *value);
