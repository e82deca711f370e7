// The DWARF that -G leaves in a PTX module, read with libdw. Nothing here is ever freed.
#pragma once
#include "tool/debug/machine.h"
#include "tool/debug/types.h"

typedef enum HomeKind {
    HOME_REGISTER,
    HOME_POINTED_TO, // by a register, plus `number`
    HOME_SYMBOL,     // plus `number`
    HOME_CONSTANT,   // `number` is the value
    HOME_UNKNOWN,
} HomeKind;

typedef struct VariableHome {
    HomeKind kind;
    const char *name; // of the register or the symbol
    u64 number;
} VariableHome;

typedef struct SourceVariable {
    const char *name;
    const ValueType *type;
    bool is_argument;
    VEC(VariableHome) homes;
    // If it moves, the instruction from which each home holds it. Else this is empty.
    VEC(u64) moves;
} SourceVariable;

// A function, a call that was inlined, or a block in one of those.
typedef struct SourceScope {
    u32 begin, end; // instructions
    bool is_block;
    const char *symbol, *name; // of an inlined function
    const char *call_file;
    u32 call_line;
    const ValueType *result; // of a function that has one
    VEC(SourceVariable) variables;
    const struct SourceScope *parent;
    VEC(struct SourceScope *) children;
} SourceScope;

typedef struct DwarfUnit DwarfUnit;

DwarfUnit *dwarf_unit(Machine *machine, u64 id); // one that cannot be read describes nothing
// NULL if it is not described.
const SourceScope *dwarf_function(DwarfUnit *unit, Machine *machine, u64 function,
                                  const char *first_label, u32 instruction_count);

// By their unqualified names; NULL if there is none.
const SourceVariable *dwarf_global(DwarfUnit *unit, const char *name);
const ValueType *dwarf_type_named(DwarfUnit *unit, const char *name);
const ValueType *dwarf_enum_with(DwarfUnit *unit, const char *enumerator);
