// A shared variable of which each warp has a part to itself, and orders its own accesses there by
// __syncwarp. Its accesses go on being only logged, though their patterns are too many for claims.
#pragma once
#include "check/race/race.h"

// Bytes of shared memory. It is empty if `begin` is not below `end`.
typedef struct ByteSpan {
    u32 begin, end;
} ByteSpan;

// What lies between the bytes that one warp has touched since the last barrier.
typedef struct Territory {
    ByteSpan all;
    // Likewise of the accesses that no __syncwarp follows, with their flags and their last time.
    ByteSpan recent;
    u32 flags, time;
} Territory;

typedef struct Territories {
    ByteSpan commons; // of reads in which all lanes have one address, in no warp's territory
    Territory warps[32];
} Territories;

// One warp's access, whose lanes do not race with one another. `flags` are a RaceAccess's.
typedef struct Inroad {
    const WarpOrder *order;
    ByteSpan bytes;
    u32 flags, time;
    Shape shape;
} Inroad;

ByteSpan span_of_lanes(u32 base, const u32 *offsets, u32 lanes, u32 size);

void territories_clear(Territories *territories, u32 warp_count);
bool territories_allow(const Territories *territories,
                       const Inroad *inroad); // it races with nothing
void territories_add(Territories *territories, const Inroad *inroad);
