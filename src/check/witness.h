// A way to ask an engine what a thread holds, without knowing the engine. Checks ask only when they
// make a finding or a lasting record, so a repeated fault costs nothing.
#pragma once
#include "finding/record.h"

typedef struct Testimony {
    NamedValues variables; // empty without debug information; their texts are on the heap
    u32 ptx_line;
} Testimony;

// A warp at one instruction. It is valid until the warp goes on. A zeroed one knows nothing.
typedef struct Witness {
    Testimony (*tell)(const struct Witness *witness, u32 lane);
    const void *warp, *frame; // the engine's own
    u32 instruction;          // its index in the PTX of the frame's function
} Witness;

static inline Testimony witness_hear(const Witness *witness, u32 lane) {
    return witness->tell ? witness->tell(witness, lane) : (Testimony){0};
}

void testimony_free(Testimony *testimony);

// These add to the location that was added last.
void finding_testimony(Finding *finding, const Testimony *testimony);
void finding_witness(Finding *finding, const Witness *witness, u32 lane);
