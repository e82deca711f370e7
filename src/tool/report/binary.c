#include "tool/report/binary.h"

#include "base/map.h"
#include "base/source_file.h"
#include "base/text.h"

#include <dwarf.h>

// Looks by build ID on this machine only: the standard search may ask a debuginfod server.
static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_build_id_find_debuginfo,
                                         .section_address = dwfl_offline_section_address};

Dwfl_Module *binary_open(const char *path) {
    static Map by_path;
    if (source_files_are_distrusted()) return NULL;
    u64 key = hash_text(path);
    Dwfl_Module **module = map_get(&by_path, key);
    if (module) return *module;
    map_put(&by_path, key, module = xalloc(sizeof(Dwfl_Module *)));
    Dwfl *session = dwfl_begin(&callbacks);
    *module = dwfl_report_elf(session, path, path, -1, 0, true);
    dwfl_report_end(session, NULL, NULL);
    return *module;
}

// clang writes no table of address ranges, so its units are searched one by one.
Dwarf_Die *binary_unit_at(Dwfl_Module *module, u64 address, Dwarf_Addr *bias) {
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0) return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0) break;
    return unit;
}

const char *binary_text(Dwarf_Die *die, unsigned attribute) {
    Dwarf_Attribute found;
    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}

u32 binary_number(Dwarf_Die *die, unsigned attribute) {
    Dwarf_Attribute found;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(die, attribute, &found), &value);
    return (u32)value;
}

const char *binary_whole_path(Dwarf_Die *unit, const char *file) {
    const char *folder = binary_text(unit, DW_AT_comp_dir);
    return file && *file != '/' && folder ? xformat("%s/%s", folder, file) : file;
}
