// What --perf counts for each source line: shared wavefronts, global sectors and divergence.
#pragma once
#include "engine/cpu/access/target.h"

void cost_access(Warp *warp, const Reference *reference, const Target *target, Touch touch);
void cost_branch(Warp *warp, const Insn *insn, u32 taken);
// Adds a launch's counts to the program's.
void cost_end_launch(const Run *run, Worker *workers);
void cost_send_notes(void);
