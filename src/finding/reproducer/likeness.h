// Tells whether two runs of a launch have shown the same finding, though addresses, paths and even
// names have changed between them.
#pragma once
#include "finding/record.h"

// Hashes, each of which covers the one before it.
typedef struct Likeness {
    u64 lines;   // its kind, its severity, and the lines of the kernel that are at fault
    u64 gist;    // its cause, and its message without the numbers
    u64 words;   // its whole message and its advice
    u64 example; // the threads and the element that it gives as an example
} Likeness;

Likeness likeness_of(const Record *finding); // as it is in a journal
