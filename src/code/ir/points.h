// What lowering leaves for a debugger.
#pragma once
#include "code/ptx/ptx.h"

// A variable that lies in the frame's local memory.
typedef struct FrameVariable {
    const char *name;
    u32 offset, size;
} FrameVariable;

typedef struct FrameMap {
    const u32 *first_slots; // by PTX register: that of its low word; 0 if it is never used
    const FrameVariable *variables;
    u32 variable_count;
} FrameMap;
