// tcgen05.ld and tcgen05.st.
#pragma once
#include "engine/cpu/lanes.h"

const Insn *run_tmem_load(Lanes *lanes, const Insn *insn);
const Insn *run_tmem_store(Lanes *lanes, const Insn *insn);
