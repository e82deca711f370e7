// Phrases and locations that the findings of this layer share.
#pragma once
#include "check/init/origin.h"
#include "check/streams/footprint.h"

#include <inttypes.h>

// Short text, passed by value. It may hold marks.
typedef struct Phrase {
    char text[1024];
} Phrase;

Phrase phrase(const char *format, ...) PRINTF_LIKE(1, 2);

Phrase words_count(u64 count, const char *noun); // "1 byte", "1,024 bytes"
Phrase words_number(u64 number);                 // "1,024"
Phrase words_symbol(const char *mangled);
Phrase words_index(u64 linear, const u32 shape[3]); // "7", or "(7, 2)" in a wider shape
Phrase words_thread(const LaunchInfo *launch, u64 block, u32 thread); // "thread 7 of block 0"
// What location 0 accesses: the variable if there is one, else the name in the source there.
Phrase words_array(const char *variable);
// "a 16-element buffer", or "a 64-byte buffer" where elements are unknown or do not divide it.
Phrase words_sized(u64 size, u32 element_size, const char *noun);

const char *words_memory_kind(MemoryKind kind); // "pinned buffer"
const char *words_role(Touch touch);            // "read"
const char *words_verb(Touch touch);            // "reads"
const char *words_space(Storage storage);       // "shared"
// The help for a use of freed memory, if a graph made it after a free outside one; else NULL.
const char *words_freed_for_graph(const Allocation *allocation, bool used_in_graph);

// An event in host or device code. Adds nothing for a variable, which has no such event.
void finding_at_occasion(Finding *finding, const char *role, Occasion occasion, const char *label);
// Adds where it was allocated and, unless it is live, freed.
void finding_at_allocation(Finding *finding, const Allocation *allocation);

// Hashes for the keys of findings. Unrolled copies of a place hash alike.
u64 hash_place(u64 hash, const Place *place);
u64 hash_occasion(u64 hash, Occasion occasion);
