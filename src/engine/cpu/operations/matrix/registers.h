// Tests the rules on wgmma's registers, where code/ir/product_registers.c has found that they may
// be broken.
#pragma once
#include "engine/cpu/state.h"

void product_starts(Warp *warp, const Insn *insn);
const Insn *run_product_fence(Lanes *lanes, const Insn *insn);
const Insn *run_product_use(Lanes *lanes, const Insn *insn);
