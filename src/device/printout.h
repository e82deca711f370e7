// What kernels have printed. As on a card, it appears when the host next waits for something.
// Thread-safe.
#pragma once
#include "check/init/origin.h"

void printout_add(const LaunchInfo *launch, const char *more, size_t size);
void printout_flush(void);
void printout_at_exit(void); // notes what no call has brought out
