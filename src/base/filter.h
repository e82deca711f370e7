// Kernel filters, and launch skip and count.
#pragma once
#include "base/base.h"

// Whether the user left this launch out. Call it once for each valid launch, in order: it counts
// those whose mangled name passes the filters. Thread-safe.
bool filter_leaves_out(const char *kernel);
// The opposite, without counting, for a launch that comes after so many more that pass.
bool filter_would_take(const char *kernel, u64 ahead);
