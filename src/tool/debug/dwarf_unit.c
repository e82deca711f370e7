// Wraps a module's sections in an ELF image for libdw, and lists its entries by name.
#include "tool/debug/dwarf_unit.h"

#include "base/text.h"
#include "tool/report/words.h"

#include <dwarf.h>
#include <elf.h>

enum { SECTION_COUNT = 3, DEEPEST_ENTRY = 200 };

const char *dwarf_symbol_at(const DwarfUnit *unit, u64 address) {
    return address < unit->symbols.count ? unit->symbols.items[address] : NULL;
}

// nvcc gives some types and enumerators mangled names, and a prefix to a class that serves as a
// base.
const char *dwarf_name(Dwarf_Die *entry) {
    const char *name = dwarf_diename(entry);
    if (name && starts_with(name, "__SO__")) name = xformat("_Z%s", name + strlen("__SO__"));
    return name && starts_with(name, "_Z") ? demangled(name) : name;
}

static Elf64_Shdr add_section(DwarfUnit *unit, Unpacker *from, Packet *image, u32 name) {
    u64 size = unpack_number(from);
    const u8 *bytes = UNPACK(from, u8, size);
    Elf64_Shdr header = {name, SHT_PROGBITS, .sh_offset = image->count,
                         .sh_size = bytes ? size : 0};
    packet_add(image, bytes, header.sh_size);
    for (u64 count = unpack_number(from); count && from->at < from->end; count--) {
        u64 position = unpack_number(from);
        u32 address = (u32)VEC_PUSH(&unit->symbols, unpack_text(from));
        if (position + sizeof address <= header.sh_size)
            memcpy(image->items + header.sh_offset + position, &address, sizeof address);
    }
    return header;
}

static Dwarf *open_sections(DwarfUnit *unit, Unpacker *from) {
    static const char names[] = "\0.debug_abbrev\0.debug_info\0.debug_loc\0.shstrtab";
    Elf64_Shdr sections[SECTION_COUNT + 2] = {0};
    Elf64_Ehdr header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                         ET_EXEC,
                         EM_CUDA,
                         EV_CURRENT,
                         .e_ehsize = sizeof header,
                         .e_shentsize = sizeof *sections,
                         .e_shnum = COUNT_OF(sections),
                         .e_shstrndx = SECTION_COUNT + 1};
    Packet image = {0};
    PACKET_ADD(&image, header);
    u32 name = 1;
    for (u32 i = 1; i <= SECTION_COUNT; i++, name += (u32)strlen(names + name) + 1)
        sections[i] = add_section(unit, from, &image, name);
    sections[SECTION_COUNT + 1] =
        (Elf64_Shdr){name, SHT_STRTAB, .sh_offset = image.count, .sh_size = sizeof names};
    PACKET_ADD(&image, names);
    ((Elf64_Ehdr *)image.items)->e_shoff = image.count;
    PACKET_ADD(&image, sections);
    elf_version(EV_CURRENT);
    return dwarf_begin_elf(elf_memory((char *)image.items, image.count), DWARF_C_READ, NULL);
}

static void list_as(Map *map, const char *name, const Dwarf_Die *entry) {
    if (name && !map_get(map, hash_text(name)))
        map_put(map, hash_text(name), memcpy(xalloc(sizeof *entry), entry, sizeof *entry));
}

static void list_children(DwarfUnit *unit, Dwarf_Die *parent, bool in_function, u32 depth) {
    if (depth > DEEPEST_ENTRY) return;
    FOR_EACH_CHILD(entry, parent) {
        Dwarf_Addr address = 0;
        int tag = dwarf_tag(&entry);
        switch (tag) {
        case DW_TAG_subprogram:
            if (!dwarf_lowpc(&entry, &address))
                list_as(&unit->functions, dwarf_symbol_at(unit, address), &entry);
            break;
        case DW_TAG_variable:
            if (!in_function &&
                (dwarf_hasattr(&entry, DW_AT_location) || dwarf_hasattr(&entry, DW_AT_const_value)))
                list_as(&unit->globals, dwarf_name(&entry), &entry);
            break;
        case DW_TAG_enumerator:
            list_as(&unit->enumerators, unqualified(dwarf_name(&entry) ?: ""), parent);
            break;
        case DW_TAG_typedef:
        case DW_TAG_structure_type:
        case DW_TAG_class_type:
        case DW_TAG_union_type:
        case DW_TAG_enumeration_type:
            if (!dwarf_hasattr(&entry, DW_AT_declaration))
                list_as(&unit->type_names, dwarf_diename(&entry), &entry);
            break;
        default: break;
        }
        list_children(unit, &entry, in_function || tag == DW_TAG_subprogram, depth + 1);
    }
}

DwarfUnit *dwarf_unit(Machine *machine, u64 id) {
    static Map units;
    u64 key = hash_mix(machine->stretch->launch.epoch, id);
    DwarfUnit *unit = map_get(&units, key);
    if (unit) return unit;
    map_put(&units, key, unit = xalloc(sizeof *unit));
    Unpacker from = machine_ask_to_keep(machine, (WireRequest){ASK_UNIT, .subject = id});
    for (u64 count = unpack_number(&from); count && from.at < from.end; count--) {
        u64 number = unpack_number(&from);
        map_put(&unit->files, number, (void *)unpack_text(&from));
    }
    VEC_PUSH(&unit->symbols, NULL);
    unit->dwarf = open_sections(unit, &from);
    Dwarf_Die top;
    for (Dwarf_CU *each = NULL;
         unit->dwarf && !dwarf_get_units(unit->dwarf, each, &each, NULL, NULL, &top, NULL);)
        list_children(unit, &top, false, 0);
    return unit;
}

const ValueType *dwarf_type_named(DwarfUnit *unit, const char *name) {
    Dwarf_Die *entry = map_get(&unit->type_names, hash_text(name));
    return entry ? dwarf_type(unit, entry) : NULL;
}

const ValueType *dwarf_enum_with(DwarfUnit *unit, const char *enumerator) {
    Dwarf_Die *entry = map_get(&unit->enumerators, hash_text(enumerator));
    return entry ? dwarf_type(unit, entry) : NULL;
}
