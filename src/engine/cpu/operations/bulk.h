// cp.async.bulk and cp.reduce.async.bulk, of plain bytes or of a tile of a tensor.
#pragma once
#include "check/access/bulk.h"
#include "engine/cpu/state.h"

const Insn *run_bulk_copy(Lanes *lanes, const Insn *insn);

static inline BulkIssue bulk_issue(const Warp *warp, const Insn *insn, u32 lane) {
    return (BulkIssue){&warp->run->launch->info, warp_place(warp, insn), warp->block->index,
                       warp->index * WARP_SIZE + lane};
}

// How tensor copies and the tensor cores permute pieces of `atom` bytes within each `bytes` of
// shared memory, which may be 0.
static inline u32 swizzled(u32 address, u32 bytes, u32 atom) {
    return bytes ? address ^ (address / 128 * atom & (bytes - atom)) : address;
}
