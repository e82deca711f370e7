// cp.async.bulk and cp.reduce.async.bulk, of plain bytes or of a tile of a tensor.
#pragma once
#include "engine/cpu/state.h"

const Insn *run_bulk_copy(Lanes *lanes, const Insn *insn);

// How tensor copies and wgmma permute the 16-byte units of shared memory; `bytes` may be 0.
static inline u32 swizzled(u32 address, u32 bytes) {
    return bytes ? address ^ (address >> 3 & (bytes - 16)) : address;
}
