// The device runtime: what a kernel calls to launch other kernels. The work is only written down.
#pragma once
#include "engine/cpu/state.h"

u64 nested_call(Warp *warp, const Insn *insn, u32 lane); // returns the call's result
void nested_end_launch(Run *run);
