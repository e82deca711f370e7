// An allocation's storage: one block that holds its shadows and, for local device memory, its
// bytes. For the backends.
#pragma once
#include "memory/memory.h"

enum { SLACK_BYTES = 16 }; // after an allocation's bytes, so that a vector load may overshoot

// Also gives the allocation a new serial number. False if the host cannot provide the block.
bool storage_make(Allocation *allocation);
void storage_free(Allocation *allocation); // does nothing if it has none
