// Where the blocks of the program's malloc begin and end. It knows only glibc's allocator, and
// stays empty under any other. Thread-safe without locks, and it never calls malloc.
#pragma once
#include "memory/bits.h"

void blocks_add(u64 start, u64 size);
bool blocks_begin_at(u64 address);

// Call it before the allocator frees the block. Returns its size, or 0 if it was not known.
u64 blocks_remove(u64 start);

// Marks a block whose end somebody wants to hear of.
void blocks_mark(u64 start);
bool blocks_is_marked(u64 start);

// Whether a block begins or ends inside the range, or ends just before it. Much faster than
// blocks_around.
bool blocks_meet_edge(u64 address, u64 size);
// The block that holds the address, or that ends just before it; empty if there is none.
Range blocks_around(u64 address);
// Whether this is a whole block that shares its pages with no other.
bool blocks_has_own_pages(u64 start, u64 size);
