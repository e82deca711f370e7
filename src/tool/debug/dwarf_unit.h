// What the three parts of the DWARF reader share.
#pragma once
#include "tool/debug/dwarf.h"

#include <elfutils/libdw.h>

// PTX has names where an object file has addresses. Each is given its index in `symbols` as one.
struct DwarfUnit {
    Dwarf *dwarf;
    VEC(const char *) symbols;
    Map files; // by number
    // These hold a Dwarf_Die for the hash of a name.
    Map functions, globals, type_names, enumerators;
    Map types; // a ValueType for the offset of an entry
};

const char *dwarf_symbol_at(const DwarfUnit *unit, u64 address); // or NULL
const char *dwarf_name(Dwarf_Die *entry);                        // as the source has it; or NULL
const ValueType *dwarf_type(DwarfUnit *unit, Dwarf_Die *entry);
const ValueType *dwarf_type_of(DwarfUnit *unit, Dwarf_Die *entry); // void if it has none

#define FOR_EACH_CHILD(child, parent)                                                              \
    for (Dwarf_Die child, *child##_more = dwarf_child(parent, &(child)) ? NULL : &(child);         \
         child##_more; child##_more = dwarf_siblingof(&(child), &(child)) ? NULL : &(child))
