// Gives the device what a reproducer says that it had.
#pragma once
#include "code/module/module.h"
#include "finding/reproducer/reproducer.h"

// A place that is not there has only the name `call`.
Occasion restore_occasion(const Reproducer *saved, u64 place, const char *call);

// The buffers, which the module's variables are then bound to, and the textures. `arguments` is a
// copy of the launch's, in which the addresses of functions are changed as they are in memory.
void restore_memory(const Reproducer *saved, Module *module, u8 *arguments);
