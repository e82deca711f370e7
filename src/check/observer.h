// A check that watches a kernel's accesses from a file of its own: docs/adding-a-check.md. The
// checks of bounds, definedness and races are not of this kind, for they decide what an access
// does.
#pragma once
#include "check/init/origin.h"
#include "check/streams/footprint.h"
#include "code/ir/site.h"

// One instruction's access by the lanes of a warp that lie, in bounds, in one object.
typedef struct WarpAccess {
    const LaunchInfo *launch;
    const Site *site;
    const Place *place; // with its callers; never freed
    Touch touch;
    Storage storage;
    Allocation *allocation; // of STORAGE_GLOBAL
    const char *variable;   // mangled, or NULL
    u64 block;              // its linear index
    const u8 *data;         // of STORAGE_SHARED: all the shared memory of a block
    u64 owning_block;       // the index of that block
    u32 first_thread;       // that of lane 0
    u32 lanes;
    bool bulk; // the lanes are pieces of a bulk copy, and no threads
    // Lane i is at byte base + offsets[i] of its allocation or of the block's shared memory.
    u64 base;
    const u32 *offsets;
    const u32 (*words)[32]; // words[w][lane] were stored, or else loaded
} WarpAccess;

typedef struct Observer {
    // Asked about each instruction. Those that some observer wants leave the fast paths.
    bool (*wants)(const Site *site, Touch touch);
    // After the access. Each host thread has its own `state` in each launch, at first NULL.
    void (*observe)(void **state, const WarpAccess *access);
    // For each state that is not NULL, one at a time. It may be left out.
    void (*end_launch)(void *state);
} Observer;

enum { MOST_OBSERVERS = 8 };

typedef struct Observers {
    u32 count;
    const Observer *all[MOST_OBSERVERS];
} Observers;

Observers observers_in_use(void); // under the present settings
bool observers_want(const Observers *observers, const Site *site, Touch touch); // whether any does
