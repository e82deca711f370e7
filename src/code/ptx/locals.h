// The variables of a function that was built with -G, and where each is at each instruction.
#pragma once
#include "base/arena.h"
#include "code/ptx/debug.h"

// The function itself, or a call that was inlined into it.
typedef struct DebugFrame {
    u32 begin, end;   // instructions
    const char *file; // where it is written
} DebugFrame;

// A variable, for as long as it has one home.
typedef struct DebugLocal {
    const char *name;
    const DebugEntry *type;
    u32 begin, end, frame;
    const PtxVariable *holder; // has it at `offset`; NULL for one in register `reg`
    u64 offset;
    u32 reg;
} DebugLocal;

// Both lists go from the outside in.
typedef struct DebugLocals {
    const DebugFrame *frames;
    const DebugLocal *locals;
    u32 frame_count, local_count;
} DebugLocals;

DebugLocals debug_locals(const PtxFunction *function, const PtxBody *body, Arena *arena);

// What a name in the debug information stands for; false if it is unknown. No other body of the
// module may be parsed meanwhile.
bool debug_label_index(const PtxFunction *function, const char *name, u32 *instruction);
bool debug_register_index(const PtxFunction *function, const PtxBody *body, const char *name,
                          u32 *reg);
