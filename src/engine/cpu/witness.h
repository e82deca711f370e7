// Tells a finding what a thread holds: see check/witness.h.
#pragma once
#include "engine/cpu/state.h"

Testimony warp_testify(const Witness *witness, u32 lane);

// `context` is that of the lanes that are asked about, and they are at this PTX instruction.
static inline Witness witness_in(const Warp *warp, const CallContext *context, u32 ptx_index) {
    return (Witness){warp_testify, warp, context, ptx_index};
}

static inline Witness witness_at(const Warp *warp, u32 ptx_index) {
    return witness_in(warp, warp->context, ptx_index);
}
