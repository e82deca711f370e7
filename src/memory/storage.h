// An allocation's storage: one block that holds its shadows and, for local device memory, its
// bytes. For the backends.
#pragma once
#include "memory/bits.h"
#include "memory/memory.h"

enum { SLACK_BYTES = 16 }; // after an allocation's bytes, so that a vector load may overshoot

// Also gives the allocation a new serial number. False if the host cannot provide the block.
bool storage_make(Allocation *allocation);
// The same, but its bytes are left zero, and count as unwritten wherever that is kept track of.
bool storage_make_blank(Allocation *allocation);
// Puts into some of its bytes what unwritten memory of its kind holds.
void storage_fill_as_unwritten(Allocation *allocation, Range bytes);
u64 storage_latest_serial(void);
void storage_free(Allocation *allocation); // does nothing if it has none
