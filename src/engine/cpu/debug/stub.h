// The checked process's end of a debugging session: see finding/debug_wire.h.
#pragma once
#include "engine/cpu/state.h"

// As grid_advance, but only as far as the launcher asks each time.
Progress stub_advance(Run *run);
void stub_handlers(Handler *table);
void stub_connect(void); // for all launches, in a process that will soon be unable to
