// Shuffles, votes and the other operations that the lanes named by a mask do together, wherever in
// the program each of them is.
#pragma once
#include "engine/cpu/state.h"

// The general handler of them all.
const Insn *run_collective(Lanes *lanes, const Insn *insn);

// Completes those whose lanes have all come.
void collective_settle(Warp *warp);
// Nothing else in the warp can run: reports one that waits in vain, and completes it.
void collective_force(Warp *warp);
