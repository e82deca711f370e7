// Walls around the process that runs somebody else's kernel. The engine checks each of its accesses
// anyway; these hold even if the engine has a bug.
#pragma once
#include "base/base.h"

// From now on the process can open nothing, and start or signal no other. What it prints cannot
// steer a terminal, and it ends if it takes more memory than that.
bool confine(u32 memory_mib, Error *error);
