// An arithmetic operation as a list of vector steps, which compute one chunk of lanes. It gives
// what the operation's handler gives, and leaves to that handler the lanes that are out of the
// ordinary: a NaN, an infinity, a subnormal to be flushed, a shift past the width.
#pragma once
#include "code/ir/code.h"
#include "engine/cpu/native/x86.h"

enum { MOST_RECIPE_STEPS = 64 };

typedef u8 StepNumber; // from 1; 0 for none

typedef enum RecipeStepKind {
    STEP_OPERATION,
    STEP_SOURCE,    // `word` is an operand
    STEP_PREDICATE, // likewise, and each lane gets its mask for the whole warp
    STEP_CONSTANT,  // `word` is the value
    STEP_TABLE,     // `table` has a word for each lane
} RecipeStepKind;

typedef struct RecipeStep {
    RecipeStepKind kind;
    VectorOp op;
    StepNumber in[3]; // the third is what V_FMA adds to, or what V_SELECT goes by
    u32 word;         // of an operation: its byte
    const u32 *table;
} RecipeStep;

typedef struct Recipe {
    const Code *code;
    const Insn *insn;
    RecipeStep steps[MOST_RECIPE_STEPS];
    u32 count;
    StepNumber results[2]; // a predicate is true where all bits are set, before MODE_INVERT
    StepNumber watched;    // the handler takes over if this reaches `limit` in some lane
    u32 limit;
} Recipe;

// False if the instruction has none.
bool recipe_of(const Code *code, const Insn *insn, Recipe *recipe);
