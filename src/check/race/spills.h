// Memory for the lines that outgrow their two entries. Each host thread has its own.
#pragma once
#include "base/vec.h"

enum { SPILL_CLASSES = 32, RECENT_SLICES = 8, LARGEST_SPILL = 2 << 20 };

// A zeroed one is empty.
typedef struct Spills {
    VEC(u8 *) chunks;
    size_t used_chunks;
    u8 *next, *end;
    void *unused[SPILL_CLASSES];
    u32 unused_classes;
    // Hints about what lies in it, which end with it.
    u32 recent_count;
    struct Slices *recent[RECENT_SLICES];
    bool has_settled; // some table has settled bytes
} Spills;

// A block of at most LARGEST_SPILL bytes. All blocks of one class have the same size, a multiple of
// 64. What it takes from the host is added to *total, which other threads may share.
void *spills_take(Spills *spills, u32 class, size_t size, u64 *total);
void spills_give_back(Spills *spills, u32 class, void *block);

void spills_reset(Spills *spills); // every line that uses it must have a stale stamp by then
void spills_free(Spills *spills);
