// The handler of OP_SUBSCRIPT.
#pragma once
#include "engine/cpu/state.h"

const Insn *run_subscript(Lanes *lanes, const Insn *insn);
