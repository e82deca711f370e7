// The host threads that help the launching one. They are made on first use, and again after fork.
#pragma once
#include "base/base.h"

// Has each of helpers 1 to `count` call `work` once, unless helpers_join comes first.
void helpers_start(u32 count, void (*work)(void *context, u32 helper), void *context);
// Waits for those that have begun, or with `all` for every one.
void helpers_join(bool all);
