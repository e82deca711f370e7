// The handlers of the matrix operations.
#pragma once
#include "base/settings.h"
#include "code/ir/ir.h"

void matrix_handlers(Handler *table, Simd simd);
