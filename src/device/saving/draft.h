// A reproducer in the making.
#pragma once
#include "base/map.h"
#include "device/work.h"
#include "finding/reproducer/reproducer.h"

typedef struct Draft {
    Reproducer saved; // its lists are put in order when it is written
    const Library *library;
    Module *module;
    u64 unloads;          // module_unloads when it was begun
    u64 bytes;            // of memory that it holds
    Map places;           // their numbers, by their occasions
    const Launch *launch; // while that runs
    u64 last_serial;      // of the allocations that were there before it
    Map buffers;          // their positions from 1, by their serials
    Map looked_at;        // pages that belong to no allocation
} Draft;

// draft.c
void draft_begin(Draft *draft, const Work *work, const Kernel *kernel);
u64 draft_place(Draft *draft, Occasion occasion);
u64 draft_place_of_read(Draft *draft, const Location *location); // one in a finding
bool draft_write(Draft *draft); // false if its code is gone, or there is no room
void draft_note_missing(void);
void draft_free(Draft *draft);

// snapshot.c. While a draft watches, an allocation is copied into it when a kernel first looks for
// it, and so before that can change it.
void draft_watch_memory(Draft *draft); // NULL for none
