// The basic blocks of a draft, and where its virtual registers are live.
#pragma once
#include "ir/draft.h"

enum { NO_BLOCK = INT32_MAX };

typedef struct BasicBlock {
    u32 begin, end;
    u32 next, target; // reached by falling through and by branching, or NO_BLOCK
    u32 *predecessors;
    u32 predecessor_count;
} BasicBlock;

typedef struct Graph {
    BasicBlock *blocks;
    u32 count;
    u32 *block_of; // by instruction
} Graph;

// Lives in the draft's scratch arena.
Graph graph_of(Lower *lower);

// The first and last instruction at which a register holds a value; empty if first > last.
typedef struct Lifetime {
    u32 first, last;
    bool read_unassigned; // on some path from the function's entry
} Lifetime;

Lifetime *lifetimes_of(Lower *lower); // by virtual register

// Drops the instructions whose `drop` is set; a branch to one goes to the next that stays.
void draft_compact(Lower *lower, const bool *drop);
