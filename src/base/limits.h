// The host's limits on files and memory.
#pragma once
#include "base/base.h"

#include <sys/resource.h>

// Grows a file from one size to another, with disk space behind it, so that a write through a
// mapping cannot end in SIGBUS. Returns 0 or an errno: ENOSPC, or EFBIG in place of the signal for
// ulimit -f.
int file_reserve(int file, u64 from, u64 size);

u64 resource_limit(int resource); // the soft one; UINT64_MAX if there is none
