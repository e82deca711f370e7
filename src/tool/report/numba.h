// Advice for a Numba kernel names Numba's functions.
#pragma once
#include "finding/record.h"

void numba_reword(Record *finding); // does nothing to any other finding
