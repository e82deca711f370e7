// Undefined values in registers. A warp that has none runs without any of this.
#pragma once
#include "engine/cpu/state.h"
#include "engine/cpu/witness.h"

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
// Likewise the sizes, from the site.
static inline Origin taint_origin_of_load(const Warp *warp, const Site *site, u32 lane,
                                          FirstRead read) {
    read.element_size = site->element_size;
    read.access_size = site->in_struct ? 0 : site->size;
    read.instruction = site->instruction;
    read.witness = witness_at(warp, site->ptx_index);
    return taint_origin(warp, site->place, lane, read);
}
void stack_need_bits(WarpStack *stack);

// The loop that follows undefined values. It also stops when `budget`, unless UINT32_MAX, is spent.
const Insn *taint_run(Warp *warp, const Insn *pc, u32 *budget);
const Insn *run_undefined(Lanes *lanes, const Insn *insn);

// Runs an arithmetic operation that has an undefined source or may have a bad result, and gives its
// results their taints. False, with nothing changed, if that is for the general code to do.
typedef bool TaintFollow(Warp *warp, const Insn *insn);
TaintFollow taint_follow_portable, taint_follow_avx2, taint_follow_avx512;
void taint_set_up(TaintFollow *fast); // NULL for none

// What both forms of that have in common.
enum { MOST_TAINT_SOURCES = 6, MOST_TAINT_RESULTS = 2 };

// Under a rule that takes two operands: how many words each has.
static inline u32 taint_operand_words(const Insn *insn) {
    DefinednessRule rule = op_info[insn->op].rule;
    return rule == RULE_EQUAL ? insn->source_count / 2U
           : rule == RULE_MUL ? op_info[insn->op].data
                              : insn->result_count;
}

// The lanes in which a source matters: a selection takes no origin from the side that it passes
// over.
static inline u32 lanes_that_read(const Warp *warp, const Insn *insn, u32 source) {
    u32 words = insn->result_count;
    if ((insn->op != OP_SELECT_32 && insn->op != OP_SELECT_64) || source == 2 * words)
        return ALL_LANES;
    u32 chosen = lanes_predicate(&warp->lanes, sources_of(insn)[2 * words]);
    return source < words ? chosen : ~chosen;
}

static inline void taint_run_unwatched(Lanes *lanes, const Insn *insn) {
    bool watches = lanes->watches;
    lanes->watches = false;
    lanes->reach = 0;
    insn->run(lanes, insn);
    lanes->watches = watches;
}

// One lane of the operand with this index, among operands of `width` words each.
static inline u64 operand_of(const Slot *words, u32 index, u32 width, u32 lane) {
    return words[index * width][lane] | (width > 1 ? (u64)words[index * width + 1][lane] << 32 : 0);
}
