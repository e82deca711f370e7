// A read that is refused gives 0, and the thread goes on so that its other faults show. What
// follows from that zero is no new fault. So it travels as an undefined value whose uses are
// silent, and an access whose address it decides is left out.
// The same holds for what a refused call or launch has left unwritten.
#pragma once
#include "engine/cpu/access/transfer.h"

// Gives these lanes of a load the substitute.
void substitute_load(Cargo *out, const Site *site, u32 lanes);
// The active lanes in which the operand comes from one.
u32 substitute_lanes(const Warp *warp, Operand operand);

// The lanes have taken a branch or an address by it.
void warp_mislead(Warp *warp, u32 lanes);
u32 warp_misled(const Warp *warp); // those of its present block that have

// The launch's outputs are not reported as unwritten if a fault may have kept it from them.
void substitute_end_launch(const Run *run);
