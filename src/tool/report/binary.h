// The debug information of the program's ELF files.
#pragma once
#include "base/base.h"

#include <elfutils/libdwfl.h>

Dwfl_Module *binary_open(const char *path); // once for each path; NULL if it cannot be read
// The compilation unit with the code at an address, or NULL.
Dwarf_Die *binary_unit_at(Dwfl_Module *module, u64 address, Dwarf_Addr *bias);

const char *binary_text(Dwarf_Die *die, unsigned attribute); // NULL if absent
u32 binary_number(Dwarf_Die *die, unsigned attribute);       // 0 if absent
const char *binary_whole_path(Dwarf_Die *unit, const char *file);
