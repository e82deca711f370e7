// The handlers of the arithmetic operations of code/ir/ops.def.
#pragma once
#include "base/settings.h"
#include "code/ir/ir.h"

// Enters them in a table indexed by Op. `simd` is not SIMD_BEST. With `plain`, every exactly
// specified operation runs lane by lane. Results are the same bits whatever the two say.
void arithmetic_handlers(Handler *table, Simd simd, bool plain);
