// The driver's functions by name.
#pragma once
#include "base/base.h"

// Numbered as CUdriverProcAddressQueryResult.
typedef enum EntryResult { ENTRY_FOUND, ENTRY_UNKNOWN, ENTRY_TOO_NEW } EntryResult;

// The form of a function that a CUDA version calls; with `twin`, the one for per-thread streams.
EntryResult entries_find(const char *name, int version, bool twin, void **address);
