// The tcgen05 instructions.
#pragma once
#include "code/ir/ir.h"

void tmem_handlers(Handler *table);
