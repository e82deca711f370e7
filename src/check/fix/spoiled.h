// The buffers that may hold what a racy launch computed. Such a buffer has that kernel's name in
// `raced_in` until all of it has been filled again, at once or in pieces. Thread-safe.
#pragma once
#include "memory/bits.h"
#include "memory/memory.h"

void spoiled_mark(Allocation *allocation, const char *racy_kernel);
// These bytes of a marked buffer have been given values that owe nothing to a race.
void spoiled_refill(Allocation *allocation, Range bytes);
