// The C++ types and the homes of variables and parameters, from the DWARF that -G leaves in PTX.
#pragma once
#include "code/ptx/ptx.h"
#include "code/ptx/sections.h"

// DWARF's own numbers.
typedef enum DebugTag {
    DEBUG_ARRAY = 0x01,
    DEBUG_CLASS = 0x02,
    DEBUG_ENUM = 0x04,
    DEBUG_PARAMETER = 0x05,
    DEBUG_BLOCK = 0x0b,
    DEBUG_MEMBER = 0x0d,
    DEBUG_POINTER = 0x0f,
    DEBUG_REFERENCE = 0x10,
    DEBUG_UNIT = 0x11,
    DEBUG_STRUCT = 0x13,
    DEBUG_TYPEDEF = 0x16,
    DEBUG_UNION = 0x17,
    DEBUG_INLINED_CALL = 0x1d,
    DEBUG_DIMENSION = 0x21,
    DEBUG_BASE_TYPE = 0x24,
    DEBUG_CONST = 0x26,
    DEBUG_FUNCTION = 0x2e,
    DEBUG_VARIABLE = 0x34,
    DEBUG_VOLATILE = 0x35,
    DEBUG_RESTRICT = 0x37,
    DEBUG_NAMESPACE = 0x39,
    DEBUG_UNSPECIFIED = 0x3b,
} DebugTag;

// Where a variable is kept between two labels, or in all of its scope if those are NULL.
typedef struct DebugHome {
    const char *begin, *end;
    const char *name; // of a register, or of a variable that holds it at `offset`
    bool in_register;
    u64 offset;
    const struct DebugHome *next;
} DebugHome;

// An array's children are its dimensions, a struct's its members, and a function's its parameters.
typedef struct DebugEntry {
    u32 tag;
    const char *name; // or NULL
    u64 size;         // of a struct or a scalar
    u64 count;        // of a dimension
    u64 offset;       // of a member, or of a variable in its symbol
    bool placed;      // it has an offset
    bool is_bit_field;
    u32 encoding;            // of a scalar: a ScalarForm
    u32 file;                // the number of the one that declares it
    const char *begin, *end; // the labels around a function or a block
    const DebugHome *homes;
    const struct DebugEntry *type, *origin, *child, *sibling; // `origin` is its declaration
} DebugEntry;

// These are thread-safe, and give NULL for what is not described.

// Of the variable at that offset of a symbol: all of a function's local arrays have one symbol.
const DebugEntry *debug_variable_type(const PtxModule *module, const char *symbol, u64 offset);
const DebugEntry *debug_function(const PtxFunction *function);
const DebugEntry *debug_parameter(const PtxFunction *function,
                                  u32 index); // the entry, not its type
const char *debug_name_of(const DebugEntry *entry);
// The type of a member or an element, or what a pointer points to. Like the others, it looks
// through typedefs, const and volatile.
const DebugEntry *debug_type_of(const DebugEntry *entry);

static inline bool debug_is_pointer(const DebugEntry *type) { return type->tag == DEBUG_POINTER; }
// Of a scalar or a struct.
static inline u64 debug_size_of(const DebugEntry *type) {
    return debug_is_pointer(type) ? sizeof(u64) : type->size;
}

// For a debugger, which reads the DWARF itself.

// Gives .debug_abbrev, .debug_info and .debug_loc, in that order.
void debug_assemble(const PtxModule *module, DebugSection sections[3]);
const Map *debug_files(const PtxModule *module);            // their paths, by number
const char *debug_first_label(const PtxFunction *function); // its entry's address; or NULL
