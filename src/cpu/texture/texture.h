// The handlers of the texture and surface operations.
#pragma once
#include "ir/ir.h"

void texture_handlers(Handler *table);
