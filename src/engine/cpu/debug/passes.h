// When each lane last came to each instruction of its present calls. That tells which registers it
// has assigned, and which of a variable's homes holds its value.
#pragma once
#include "engine/cpu/state.h"

#define NEVER_PASSED UINT32_MAX

void passes_note(const Warp *warp, u32 instruction); // of the running lanes
// How long ago, in no particular unit, within the call that the lane has at this depth.
u32 passes_age(const Warp *warp, u32 depth, u32 lane, u32 instruction);
