// Turns DWARF's entries for types into ValueTypes.
#include "base/text.h"
#include "tool/debug/dwarf_unit.h"
#include "tool/report/binary.h"

#include <dwarf.h>

enum { DEEPEST_TYPE = 1000, MOST_DIMENSIONS = 32 };

static u64 number_of(Dwarf_Die *entry, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
    return number;
}

static void read_base(Dwarf_Die *entry, ValueType *type) {
    u32 encoding = binary_number(entry, DW_AT_encoding);
    bool is_char = encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char;
    type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    type->kind = encoding == DW_ATE_boolean ? TYPE_BOOL
                 : encoding == DW_ATE_float ? TYPE_FLOAT
                 : is_char                  ? TYPE_CHAR
                                            : TYPE_INTEGER;
}

static void read_enumerators(DwarfUnit *unit, Dwarf_Die *entry, ValueType *type) {
    type->kind = TYPE_ENUM;
    type->is_signed =
        !dwarf_hasattr(entry, DW_AT_type) || type_plain(dwarf_type_of(unit, entry))->is_signed;
    FOR_EACH_CHILD(child, entry)
    VEC_PUSH(&type->enumerators,
             (Enumerator){dwarf_name(&child) ?: "?", (i64)number_of(&child, DW_AT_const_value)});
}

static u64 member_offset(Dwarf_Die *member) {
    Dwarf_Attribute attribute;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    return dwarf_attr(member, DW_AT_data_member_location, &attribute) &&
                   !dwarf_getlocation(&attribute, &operations, &count) && count
               ? operations->number
               : 0;
}

// DWARF 2 counts a bit field's position from the top of the word that holds it.
static void read_bit_field(Dwarf_Die *entry, TypeMember *member) {
    u64 word_bits = 8 * (number_of(entry, DW_AT_byte_size) ?: type_size(member->type));
    member->bit_count = MIN(binary_number(entry, DW_AT_bit_size), 64);
    u64 first = dwarf_hasattr(entry, DW_AT_data_bit_offset)
                    ? number_of(entry, DW_AT_data_bit_offset)
                    : word_bits - number_of(entry, DW_AT_bit_offset) - member->bit_count;
    member->offset += first / 8;
    member->first_bit = first % 8;
}

// nvcc makes a base class into a member whose name begins with __b_.
static void read_members(DwarfUnit *unit, Dwarf_Die *entry, ValueType *type) {
    type->kind = TYPE_STRUCT;
    FOR_EACH_CHILD(child, entry) {
        int tag = dwarf_tag(&child);
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
            dwarf_hasattr(&child, DW_AT_declaration))
            continue;
        TypeMember member = {dwarf_diename(&child), dwarf_type_of(unit, &child),
                             .offset = member_offset(&child)};
        member.is_base = tag == DW_TAG_inheritance || starts_with(member.name ?: "", "__b_");
        if (member.name && !*member.name) member.name = NULL;
        if (dwarf_hasattr(&child, DW_AT_bit_size)) read_bit_field(&child, &member);
        VEC_PUSH(&type->members, member);
    }
    const ValueType *number = type->name ? type_builtin(type->name) : NULL;
    if (number && kind_is_float(number->kind) && number->size == type->size)
        type->kind = number->kind;
}

static void read_array(DwarfUnit *unit, Dwarf_Die *entry, ValueType *type) {
    u64 counts[MOST_DIMENSIONS] = {0};
    u32 rank = 0;
    FOR_EACH_CHILD(child, entry)
    if (rank < MOST_DIMENSIONS)
        counts[rank++] = dwarf_hasattr(&child, DW_AT_upper_bound)
                             ? number_of(&child, DW_AT_upper_bound) + 1
                             : number_of(&child, DW_AT_count);
    const ValueType *element = dwarf_type_of(unit, entry);
    for (; rank > 1; rank--) {
        ValueType *row = xalloc(sizeof *row);
        *row = type_array_of(element, counts[rank - 1]);
        element = row;
    }
    *type = type_array_of(element, counts[0]);
}

static void derive(DwarfUnit *unit, Dwarf_Die *entry, ValueType *type, TypeKind kind,
                   const char *name) {
    *type = (ValueType){kind, name, sizeof(u64), .target = type_builtin("void")};
    type->target = dwarf_type_of(unit, entry);
}

// A type is known before it is filled in, since its members may point to it.
const ValueType *dwarf_type(DwarfUnit *unit, Dwarf_Die *entry) {
    static u32 depth;
    ValueType *type = map_get(&unit->types, dwarf_dieoffset(entry));
    if (type || depth > DEEPEST_TYPE) return type ?: type_builtin("void");
    map_put(&unit->types, dwarf_dieoffset(entry), type = xalloc(sizeof *type));
    *type = (ValueType){TYPE_VOID, dwarf_name(entry), .size = number_of(entry, DW_AT_byte_size)};
    depth++;
    switch (dwarf_tag(entry)) {
    case DW_TAG_base_type: read_base(entry, type); break;
    case DW_TAG_enumeration_type: read_enumerators(unit, entry, type); break;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type: read_members(unit, entry, type); break;
    case DW_TAG_array_type: read_array(unit, entry, type); break;
    case DW_TAG_pointer_type: derive(unit, entry, type, TYPE_POINTER, NULL); break;
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type: derive(unit, entry, type, TYPE_REFERENCE, NULL); break;
    case DW_TAG_typedef: derive(unit, entry, type, TYPE_ALIAS, type->name); break;
    case DW_TAG_const_type: derive(unit, entry, type, TYPE_QUALIFIED, "const"); break;
    case DW_TAG_volatile_type: derive(unit, entry, type, TYPE_QUALIFIED, "volatile"); break;
    case DW_TAG_restrict_type: derive(unit, entry, type, TYPE_QUALIFIED, "__restrict__"); break;
    case DW_TAG_subroutine_type: type->name = "function"; break;
    default: break;
    }
    depth--;
    return type;
}

const ValueType *dwarf_type_of(DwarfUnit *unit, Dwarf_Die *entry) {
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    return dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), &type)
               ? dwarf_type(unit, &type)
               : type_builtin("void");
}
