// Carries a module's addresses over into another process, where it is loaded from part of its PTX.
// Units are numbered from 1. These are for one thread at a time.
#pragma once
#include "code/module/module.h"

// 0 if it is not one of the module's variables, or is declared inside a function.
u32 module_unit_of_variable(Module *module, const Allocation *allocation);
u32 module_unit_of_function(const Module *module, const PtxFunction *function);

// These come before the first kernel is asked for, and do nothing for a name that the unit lacks.
// The functions get addresses that no function of the other process can have had.
void module_move_functions(Module *module);
// The variable gets this memory, as it is.
void module_bind_variable(Module *module, u64 unit, const char *name, Allocation *allocation);
// Lets any call through a pointer reach the function. Returns its address, or 0.
u64 module_take_address(Module *module, u64 unit, const char *name);
