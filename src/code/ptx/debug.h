// The C++ types of variables and parameters, from the DWARF that -G leaves in PTX.
#pragma once
#include "code/ptx/ptx.h"

// DWARF's own numbers.
typedef enum DebugTag {
    DEBUG_ARRAY = 0x01,
    DEBUG_CLASS = 0x02,
    DEBUG_PARAMETER = 0x05,
    DEBUG_MEMBER = 0x0d,
    DEBUG_POINTER = 0x0f,
    DEBUG_REFERENCE = 0x10,
    DEBUG_STRUCT = 0x13,
    DEBUG_TYPEDEF = 0x16,
    DEBUG_DIMENSION = 0x21,
    DEBUG_CONST = 0x26,
    DEBUG_FUNCTION = 0x2e,
    DEBUG_VARIABLE = 0x34,
    DEBUG_VOLATILE = 0x35,
    DEBUG_RESTRICT = 0x37,
} DebugTag;

// An array's children are its dimensions, a struct's its members, and a function's its parameters.
typedef struct DebugEntry {
    u32 tag;
    const char *name; // or NULL
    u64 size;         // of a struct or a scalar
    u64 count;        // of a dimension
    u64 offset;       // of a member, or of a variable in its symbol
    bool placed;      // it has an offset
    const struct DebugEntry *type, *origin, *child, *sibling; // `origin` is its declaration
} DebugEntry;

// These are thread-safe, and give NULL for what is not described.

// Of the variable at that offset of a symbol: all of a function's local arrays have one symbol.
const DebugEntry *debug_variable_type(const PtxModule *module, const char *symbol, u64 offset);
const DebugEntry *debug_parameter_type(const PtxFunction *function, u32 index);
// The type of a member or an element, or what a pointer points to. Like the others, it looks
// through typedefs, const and volatile.
const DebugEntry *debug_type_of(const DebugEntry *entry);
