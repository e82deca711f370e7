// Undefined values in registers. A warp that has none runs without any of this.
#pragma once
#include "engine/cpu/state.h"

// The active lanes in which the operand has undefined bits.
static inline u32 taint_lanes(const Warp *warp, Operand operand) {
    if (operand_bank(operand) != BANK_FRAME) return 0;
    return warp->undefined[operand_slot(operand)] & warp->lanes.active;
}

// A word of each lane, and which of its bits are undefined.
typedef struct Taint {
    u32 lanes;
    Slot bits, origins; // valid in those lanes
} Taint;

void taint_get(const Warp *warp, Operand operand, Taint *taint);
// For the active lanes. The first undefined value ends the fast loop after this instruction.
void taint_put(Warp *warp, Operand result, const Taint *taint);

static inline void taint_clear(Warp *warp, Operand result) {
    warp->undefined[operand_slot(result)] &= ~warp->lanes.active;
}

// Reports the use if the operand is undefined. It counts as defined afterwards, unless it comes
// from a substitute.
void taint_report(Warp *warp, const Insn *insn, Operand operand, UndefinedUse use);
static inline void taint_use(Warp *warp, const Insn *insn, Operand operand, UndefinedUse use) {
    if (UNLIKELY(warp->tainted)) taint_report(warp, insn, operand, use);
}
void taint_report_origin(Warp *warp, const Place *place, Origin origin, UndefinedUse use,
                         u32 lanes);

// Fills in who is reading. `place` has no callers yet.
Origin taint_origin(const Warp *warp, const Place *place, u32 lane, FirstRead read);
void stack_need_bits(WarpStack *stack);

// The loop that follows undefined values. It also stops when `budget`, unless UINT32_MAX, is spent.
const Insn *taint_run(Warp *warp, const Insn *pc, u32 *budget);
const Insn *run_undefined(Lanes *lanes, const Insn *insn);
