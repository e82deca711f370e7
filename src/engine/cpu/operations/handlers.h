// Chooses the function that runs each instruction: a fast one where there is one.
#pragma once
#include "base/settings.h"
#include "engine/cpu/lanes.h"

void handlers_set_up(void); // once, before the first choice
Handler handler_for(Insn *insn);
Simd best_simd(Simd wanted); // that this processor has
