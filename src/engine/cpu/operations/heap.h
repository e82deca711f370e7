// malloc and free in a kernel.
#pragma once
#include "engine/cpu/state.h"

u64 heap_allocate(Warp *warp, const Insn *insn, u64 size); // 0 past the heap's limit
void heap_free(Warp *warp, const Insn *insn, u32 lane, u64 address);
void heap_end_launch(Run *run);
