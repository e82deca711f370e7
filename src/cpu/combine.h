// The arithmetic of atomics and reductions.
#pragma once
#include "ir/site.h"

// Turns the words of `value`, which hold what was in memory, into what the site leaves there. A
// CAS is the caller's. In global memory an f32 sum flushes subnormals, as the hardware's does.
void combine(const Site *site, bool global, u32 *value, const u32 *operand);
