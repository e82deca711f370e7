// The choices of a seeded run, which has one worker. Each launch draws its own temperament.
#pragma once
#include "base/base.h"

void chance_begin_launch(void);
u64 chance_below(u64 limit);

u32 chance_budget(void); // instructions that a warp runs before another may
bool chance_reorders_lanes(void);
// Whether a block or a warp, named by any number, should wait while others can run.
bool chance_starves(u64 name);
void chance_fill(void *bytes, size_t size);
