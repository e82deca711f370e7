// The handlers of branches, calls, returns and the small operations around them.
#pragma once
#include "engine/cpu/state.h"

// Enters them in a table indexed by Op.
void control_handlers(Handler *table);

// Makes the check incomplete, and lets the launch go on.
void report_unmodelled(Warp *warp, const Insn *insn, const Unmodelled *unmodelled);
// Whether it is a branch whose handler does nothing else, such as count it.
bool control_only_branches(const Insn *insn);
