// Finds what a warp's addresses point into, and reports those that point wrong.
#pragma once
#include "engine/cpu/state.h"

// One access by some lanes of a warp.
typedef struct Reference {
    const Site *site;
    u32 lanes;
    Agent agent;
    u8 issuer;                // as in RaceAccess
    u64 addresses[WARP_SIZE]; // with the site's offset added
} Reference;

// For the active lanes, from two source operands. Reports an address that is undefined.
void reference_from(Reference *reference, Warp *warp, const Insn *insn, const Site *site,
                    const Operand *address);

// Lanes that lie in one object, in bounds. Lane i is at byte base + offsets[i] of `data`: an
// allocation, a block's shared memory or the parameters. Local memory counts from its frame.
typedef struct Target {
    Storage storage;
    u32 lanes;
    u64 base;
    u32 offsets[WARP_SIZE];
    u8 *data;
    Allocation *allocation;
    Block *block;
    u32 tag;
    u32 first_slot; // of a frame's local memory
    const char *variable;
    u64 start, size; // of the object
} Target;

// Takes lanes out of *rest until it has a target. False once there is none.
bool target_next(Warp *warp, const Reference *reference, Touch touch, u32 *rest, Target *target);
