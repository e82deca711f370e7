// What follows from the registers that a function assigns only once.
#pragma once
#include "base/arena.h"
#include "code/ptx/ptx.h"

// For each register, the one instruction that assigns it, or NULL.
const PtxInstruction **find_definitions(const PtxFunction *function, const PtxBody *body,
                                        Arena *arena);

// For each instruction, whether a branch from elsewhere than the one before it goes there.
const bool *find_branch_targets(const PtxBody *body, Arena *arena);
bool branches_to_next(const PtxBody *body, u32 index); // and so does nothing

// Compilers keep all local arrays in one variable, the depot, and reach each by adding its offset
// to a register that holds the depot's address. For each instruction, this gives the size of the
// array whose address it so takes, else 0. NULL if the arrays cannot be told apart.
const u32 *find_depot_arrays(const PtxBody *body, const PtxInstruction *const *definitions,
                             u32 depot_bytes, Arena *arena);
