// A warp's exclusive scan of integers is often its inclusive one less each lane's own item, as in
// CUB. In the first lane whose item is undefined, that item cancels, and the result has a value.
#pragma once
#include "engine/cpu/access/taint.h"

static inline bool scan_may_end(const Warp *warp, const Insn *insn) {
    return UNLIKELY(warp->scans_undefined) && (insn->op == OP_SUB_32 || insn->op == OP_SUB_64);
}

// For such a subtraction, whose sources have these values: the lanes whose result is defined.
u32 scan_cancelled_lanes(const Warp *warp, const Insn *insn, const Slot *values);
