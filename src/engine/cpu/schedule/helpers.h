// The host threads that help the launching one. They are made on first use, and again after fork.
#pragma once
#include "base/base.h"

// Has each of helpers 1 to `count` call `work` once, unless pool_join comes first.
void pool_start(u32 count, void (*work)(u32 helper));
// Waits for those that have begun.
void pool_join(void);
