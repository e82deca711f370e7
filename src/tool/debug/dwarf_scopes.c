// Reads a function's blocks and inlined calls, and where their variables are kept.
#include "base/text.h"
#include "tool/debug/dwarf_unit.h"
#include "tool/report/binary.h"

#include <dwarf.h>

enum { DEEPEST_SCOPE = 200 };

typedef struct ScopeReader {
    DwarfUnit *unit;
    Machine *machine; // NULL outside a function
    u64 function;
} ScopeReader;

// Leaves `instruction` alone if the address is no label of the function.
static bool find_label(const ScopeReader *reader, u64 address, u32 *instruction) {
    const char *label = dwarf_symbol_at(reader->unit, address);
    if (!label || !reader->machine) return false;
    Unpacker answer = machine_ask_about(
        reader->machine, (WireRequest){ASK_LABEL, .subject = reader->function}, label);
    if (answer.at == answer.end) return false;
    *instruction = (u32)unpack_number(&answer);
    return true;
}

// A register's number is its name, packed into bytes.
static const char *register_name(u64 number) {
    char name[sizeof number + 1] = "", *start = name + sizeof number;
    for (; number; number >>= 8) *--start = (char)number;
    return xformat("%s", start);
}

static VariableHome home_of(const DwarfUnit *unit, const Dwarf_Op *first, size_t count) {
    bool is_value = count > 1 && first[count - 1].atom == DW_OP_stack_value;
    count -= is_value;
    u8 atom = count ? first->atom : 0;
    const char *symbol = atom == DW_OP_addr ? dwarf_symbol_at(unit, first->number) : NULL;
    if (symbol && !is_value && (count == 1 || (count == 2 && first[1].atom == DW_OP_plus_uconst)))
        return (VariableHome){HOME_SYMBOL, symbol, count == 2 ? first[1].number : 0};
    if (count != 1) atom = 0;
    if (atom == DW_OP_regx || (atom == DW_OP_bregx && is_value && !first->number2))
        return (VariableHome){HOME_REGISTER, register_name(first->number), 0};
    if (atom == DW_OP_bregx && !is_value)
        return (VariableHome){HOME_POINTED_TO, register_name(first->number), first->number2};
    if (atom == DW_OP_constu || atom == DW_OP_consts)
        return (VariableHome){HOME_CONSTANT, NULL, first->number};
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return (VariableHome){HOME_CONSTANT, NULL, atom - DW_OP_lit0};
    return (VariableHome){HOME_UNKNOWN, NULL, 0};
}

static SourceVariable read_variable(const ScopeReader *reader, Dwarf_Die *entry) {
    SourceVariable variable = {dwarf_diename(entry), dwarf_type_of(reader->unit, entry),
                               .is_argument = dwarf_tag(entry) == DW_TAG_formal_parameter};
    Dwarf_Attribute attribute;
    Dwarf_Word constant = 0;
    if (!dwarf_formudata(dwarf_attr_integrate(entry, DW_AT_const_value, &attribute), &constant))
        VEC_PUSH(&variable.homes, (VariableHome){HOME_CONSTANT, NULL, constant});
    if (variable.homes.count || !dwarf_attr(entry, DW_AT_location, &attribute)) return variable;
    Dwarf_Addr base = 0, begin = 0, end = 0;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(&attribute, at, &base, &begin, &end, &operations, &count)) > 0;) {
        u32 from = 0;
        bool is_everywhere = end == (Dwarf_Addr)-1;
        if (!is_everywhere && !find_label(reader, begin, &from)) continue;
        VEC_PUSH(&variable.homes, home_of(reader->unit, operations, count));
        if (!is_everywhere) VEC_PUSH(&variable.moves, from);
    }
    return variable;
}

static void read_children(const ScopeReader *reader, Dwarf_Die *entry, SourceScope *scope,
                          u32 depth);

static SourceScope *read_inner(const ScopeReader *reader, Dwarf_Die *entry,
                               const SourceScope *parent, u32 depth) {
    SourceScope *scope = xalloc(sizeof *scope);
    *scope = (SourceScope){parent->begin, parent->end, dwarf_tag(entry) == DW_TAG_lexical_block,
                           .parent = parent};
    Dwarf_Addr low = 0, high = 0;
    bool placed = !dwarf_lowpc(entry, &low) && !dwarf_highpc(entry, &high) &&
                  find_label(reader, low, &scope->begin) && find_label(reader, high, &scope->end);
    if (!scope->is_block) {
        if (!placed) scope->end = scope->begin;
        scope->name = dwarf_diename(entry) ?: "?";
        scope->symbol = binary_text(entry, DW_AT_MIPS_linkage_name) ?: binary_text(entry, DW_AT_linkage_name) ?: scope->name;
        scope->call_file = map_get(&reader->unit->files, binary_number(entry, DW_AT_call_file));
        scope->call_line = binary_number(entry, DW_AT_call_line);
    }
    read_children(reader, entry, scope, depth + 1);
    return scope;
}

static void read_children(const ScopeReader *reader, Dwarf_Die *entry, SourceScope *scope,
                          u32 depth) {
    FOR_EACH_CHILD(child, entry) {
        int tag = dwarf_tag(&child);
        if ((tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) && dwarf_diename(&child))
            VEC_PUSH(&scope->variables, read_variable(reader, &child));
        if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
            depth < DEEPEST_SCOPE)
            VEC_PUSH(&scope->children, read_inner(reader, &child, scope, depth));
    }
}

const SourceScope *dwarf_function(DwarfUnit *unit, Machine *machine, u64 function,
                                  const char *first_label, u32 instruction_count) {
    Dwarf_Die *entry = first_label ? map_get(&unit->functions, hash_text(first_label)) : NULL;
    if (!entry) return NULL;
    SourceScope *scope = xalloc(sizeof *scope);
    *scope = (SourceScope){.end = instruction_count, .result = dwarf_type_of(unit, entry)};
    read_children(&(ScopeReader){unit, machine, function}, entry, scope, 0);
    // nvcc puts the body in a block that ends before the closing brace.
    if (scope->children.count == 1 && scope->children.items[0]->is_block)
        scope->children.items[0]->end = instruction_count;
    return scope;
}

const SourceVariable *dwarf_global(DwarfUnit *unit, const char *name) {
    static Map read;
    Dwarf_Die *entry = map_get(&unit->globals, hash_text(name));
    SourceVariable *variable = map_get(&read, (uintptr_t)entry);
    if (variable || !entry) return variable;
    map_put(&read, (uintptr_t)entry, variable = xalloc(sizeof *variable));
    *variable = read_variable(&(ScopeReader){.unit = unit}, entry);
    return variable;
}
