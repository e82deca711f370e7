// Memory as a thread addresses it, read without any check or trace.
#pragma once
#include "engine/cpu/debug/standpoint.h"

// A lane, in its innermost call.
typedef struct Viewer {
    const Warp *warp;
    const CallContext *context;
    u32 lane;
} Viewer;

u64 spot_generic_shared(const Warp *warp, u32 shared_address);
MemorySpot spot_of(const Viewer *viewer, u64 generic_address);
WireByte spot_read(const Viewer *viewer, u64 generic_address);
// `bits` are those of the value that are marked with the origin.
WireByte wire_byte(u8 value, u8 bits, Origin origin);
