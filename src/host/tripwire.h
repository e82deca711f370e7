// Catches host code that loads a static variable by name, which no protection of pages could do:
// the variable shares its page with all the others. Thread-safe.
#pragma once
#include "host/machine.h"

// Makes the loads of the variable's first bytes fault, once each.
void tripwire_lay(u64 variable, u64 size);
// If the fault is such a load, this mends it, gives the access its true address and returns true.
bool tripwire_trip(MemoryFault *fault);
