// What an operation sees of a warp: its operands and its active lanes.
#pragma once
#include "code/ir/ir.h"

#define ALL_LANES UINT32_MAX

#define FOR_EACH_LANE(lane, mask) FOR_EACH_BIT (lane, mask)
#define FOR_ALL_LANES(lane) for (u32 lane = 0; (lane) < WARP_SIZE; (lane)++)

typedef struct Lanes {
    uintptr_t banks[BANK_COUNT]; // each bank's address minus its number, so that operands add to it
    u32 *predicates;             // by slot of the frame
    u32 active;
    i32 fuel;        // backward branches until the warp yields
    uintptr_t reach; // a handler may itself go on to an instruction below this
    bool watches;    // they are a warp's, whose bad results go to taint_watch
} Lanes;

// For a handler to return, if it has left `stop` alone and `next` lies further on. A jump from each
// handler to the next costs a third of a return and a call.
ALWAYS_INLINE const Insn *lanes_go(Lanes *lanes, const Insn *next) {
    return LIKELY((uintptr_t)next < lanes->reach) ? next->run(lanes, next) : next;
}

// For an arithmetic handler to return, before it has changed anything, if lanes that watch may get
// a bad result (check/numeric/result.h). It runs the handler again, and marks those results.
const Insn *taint_watch(Lanes *lanes, const Insn *insn);

static inline void lanes_set_bank(Lanes *lanes, Bank bank, const void *slots) {
    lanes->banks[bank] = (uintptr_t)slots - bank;
}

// The 32 words of an operand, on a 64-byte boundary. Inactive lanes hold anything, and must not be
// written: they may belong to lanes that are elsewhere in the program.
ALWAYS_INLINE u32 *lanes_source(const Lanes *lanes, Operand operand) {
    return (u32 *)(lanes->banks[operand % BANK_COUNT] + operand);
}

ALWAYS_INLINE u32 *lanes_result(const Lanes *lanes, Operand operand) {
    return (u32 *)(lanes->banks[BANK_FRAME] + operand);
}

ALWAYS_INLINE u32 lanes_predicate(const Lanes *lanes, Operand operand) {
    return lanes->predicates[operand_slot(operand)];
}

ALWAYS_INLINE void lanes_set_predicate(Lanes *lanes, Operand operand, u32 value) {
    u32 *bits = &lanes->predicates[operand_slot(operand)];
    *bits = (*bits & ~lanes->active) | (value & lanes->active);
}
