// The handlers of the texture and surface operations.
#pragma once
#include "code/ir/ir.h"

void texture_handlers(Handler *table);
