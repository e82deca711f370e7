// The host's stores to pinned and managed memory cannot be seen as they happen. So such memory
// starts out filled with a pattern, and a word that still holds it has not been written. Only a
// program that reads unwritten memory can tell.
#pragma once
#include "memory/bits.h"
#include "memory/memory.h"

// As a float or a double it is nearly zero, and none of its bytes is text or a small number.
#define PATTERN_WORD UINT32_C(0x8d9b93a7)

enum { PAGE_WORDS = PAGE_BYTES / 4 };

// Fills a new allocation. Of a large one it fills only the two ends, since the program may never
// touch the rest; it returns the part between, which has to count as written.
Range pattern_fill(Allocation *allocation);
void pattern_fill_range(Allocation *allocation, Range bytes);
// Sets a bit for each word of the page at this offset that the host has surely not written.
void pattern_find(const Allocation *allocation, u64 page, u64 unwritten[PAGE_WORDS / 64]);

// The bytes from an allocation's end to that of its last page, which no fault protects.
void pattern_fill_slack(Allocation *allocation);
Range pattern_changed_slack(const Allocation *allocation); // empty if there is none
