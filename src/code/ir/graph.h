// The basic blocks of a function that is being lowered, and where its virtual registers are live.
#pragma once
#include "code/ir/builder.h"

enum { NO_BLOCK = INT32_MAX };

typedef struct BasicBlock {
    u32 begin, end;
    u32 next, target; // reached by falling through and by branching, or NO_BLOCK
    u32 *predecessors;
    u32 predecessor_count;
} BasicBlock;

typedef struct FlowGraph {
    BasicBlock *blocks;
    u32 count;
    u32 *block_of; // by instruction
} FlowGraph;

// Lives in the scratch arena.
FlowGraph graph_of(Lower *lower);

// The first and last instruction at which a register holds a value; empty if first > last.
typedef struct Lifetime {
    u32 first, last;
    bool read_unassigned; // on some path from the function's entry
    u32 assignments;
} Lifetime;

Lifetime *lifetimes_of(Lower *lower); // by virtual register

// It has one assignment, which comes before every read.
static inline bool lifetime_is_steady(const Lifetime *lifetime) {
    return lifetime->assignments == 1 && !lifetime->read_unassigned;
}

// Drops the instructions whose `drop` is set; a branch to one goes to the next that stays.
void insns_compact(Lower *lower, const bool *drop);
// No branch may go to an instruction before `at`.
void insns_insert(Lower *lower, u32 at, const Insn *added, u32 count);
// Puts an operation with no operands before each instruction for which there is a detail.
void insns_insert_markers(Lower *lower, Op op, const void *const *details);
