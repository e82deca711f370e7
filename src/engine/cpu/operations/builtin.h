// What a kernel asks of its surroundings: printf, assert, malloc and free, and traps.
#pragma once
#include "engine/cpu/state.h"

void builtin_handlers(Handler *table);
// The running lanes call through a pointer that is no function's.
const Insn *builtin_bad_call(Warp *warp, const Insn *insn);
// Writes what was printed, and releases what was freed.
void builtin_end_launch(Run *run);
