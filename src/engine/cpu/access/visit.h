// Tells check/sync/visits.h of the accesses to shared memory that may outlive its block.
#pragma once
#include "engine/cpu/access/target.h"

// An access to another block's shared memory, or by a bulk copy to any.
void visit_memory(Warp *warp, const Reference *reference, const Target *target, Touch touch);
// An arrival at another block's mbarrier.
void visit_mbarrier(Warp *warp, const Site *site, u32 lanes, Block *host);
void visits_end(const Run *run, Block *block);
