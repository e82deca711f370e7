// The handlers of branches, calls, returns and the small operations around them.
#pragma once
#include "code/ir/ir.h"

// Enters them in a table indexed by Op.
void control_handlers(Handler *table);
