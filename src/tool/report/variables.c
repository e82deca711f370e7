#include "tool/report/variables.h"

#include "base/text.h"
#include "finding/question.h"
#include "finding/scalar.h"
#include "tool/report/binary.h"

#include <dwarf.h>

static bool type_of(Dwarf_Die *die, Dwarf_Die *type) {
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) &&
           !dwarf_peel_type(type, type);
}

static u64 size_of(Dwarf_Die *type) {
    Dwarf_Word size = 0;
    return dwarf_aggregate_size(type, &size) ? 0 : size;
}

// Goes from a struct's type to that of the member at the offset.
static bool enter_member(Dwarf_Die *type, u64 *offset) {
    Dwarf_Die member, inner;
    for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member)) {
        u64 start = binary_number(&member, DW_AT_data_member_location);
        if (!dwarf_hasattr(&member, DW_AT_data_member_location) || !type_of(&member, &inner) ||
            dwarf_hasattr(&member, DW_AT_bit_size) || *offset - start >= size_of(&inner))
            continue;
        *offset -= start;
        *type = inner;
        return true;
    }
    return false;
}

static void find_scalar(Dwarf_Die type, HostVariable *found) {
    enum { DEEPEST = 64 };
    u64 offset = found->offset;
    bool in_array = false;
    for (u32 depth = 0; depth < DEEPEST; depth++) {
        int tag = dwarf_tag(&type);
        if (tag == DW_TAG_array_type && type_of(&type, &type) && size_of(&type)) {
            offset %= size_of(&type);
            in_array = true;
        } else if ((tag != DW_TAG_structure_type && tag != DW_TAG_class_type) ||
                   !enter_member(&type, &offset)) {
            break;
        }
    }
    int tag = dwarf_tag(&type);
    if (offset) return;
    if (tag == DW_TAG_pointer_type)
        found->scalar = SCALAR_POINTER;
    else if (tag == DW_TAG_base_type && binary_number(&type, DW_AT_encoding) == DW_ATE_float)
        found->scalar = SCALAR_FLOAT;
    else if ((tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type) && !in_array &&
             binary_number(&type, DW_AT_encoding) != DW_ATE_complex_float)
        found->scalar = SCALAR_INTEGER;
    found->scalar_size = (u32)size_of(&type);
    found->scalar_name = tag == DW_TAG_pointer_type ? "pointer" : binary_text(&type, DW_AT_name) ?: "enum";
}

// NULL unless the attribute is one operation, which holds for the whole scope.
static const Dwarf_Op *only_operation(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (!dwarf_attr(die, name, &attribute) || dwarf_getlocation(&attribute, &operations, &count))
        return NULL;
    return count == 1 ? operations : NULL;
}

// The distance of the question's address from the base that an operation names; NULL if unknown.
static const Fact *distance_from(const Record *question, const Dwarf_Op *base) {
    switch (base ? base->atom : 0) {
    case DW_OP_call_frame_cfa: return record_fact(question, QUESTION_FROM_CALL_FRAME);
    case DW_OP_reg6:
    case DW_OP_breg6: return record_fact(question, QUESTION_FROM_FRAME_POINTER);
    case DW_OP_reg7:
    case DW_OP_breg7: return record_fact(question, QUESTION_FROM_STACK_POINTER);
    default: return NULL;
    }
}

// Variables may share a slot; the one with the most room is taken.
static void consider(const Record *question, Dwarf_Die *unit, Dwarf_Die *function,
                     Dwarf_Die *variable, HostVariable *found) {
    const Dwarf_Op *place = only_operation(variable, DW_AT_location);
    if (!place || place->atom == DW_OP_reg6 || place->atom == DW_OP_reg7) return;
    const Fact *distance = distance_from(
        question, place->atom == DW_OP_fbreg ? only_operation(function, DW_AT_frame_base) : place);
    Dwarf_Die type;
    if (!distance || !type_of(variable, &type)) return;
    u64 offset = (u64)distance->number - place->number, size = size_of(&type);
    if (offset >= size || size - offset <= found->size - found->offset) return;
    int line = 0;
    dwarf_decl_line(variable, &line);
    *found = (HostVariable){.name = binary_text(variable, DW_AT_name) ?: "a temporary",
                            .size = size,
                            .offset = offset,
                            .declared = {.file = binary_whole_path(unit, dwarf_decl_file(variable)),
                                         .line = (u32)line}};
    found->type_name = binary_text(&type, DW_AT_name);
    found->is_pointer = dwarf_tag(&type) == DW_TAG_pointer_type;
    find_scalar(type, found);
}

// The scopes around an address, from the innermost to that of its function. Returns how many.
static int scopes_at(Dwfl_Module *module, u64 address, Dwarf_Die **unit, Dwarf_Die **scopes) {
    Dwarf_Addr bias = 0;
    Dwarf_Die *innermost = NULL;
    *unit = binary_unit_at(module, address, &bias);
    int count = *unit && dwarf_getscopes(*unit, address - bias, &innermost) > 0
                    ? dwarf_getscopes_die(innermost, scopes)
                    : 0;
    free(innermost);
    for (int i = 0; i < count; i++)
        if (dwarf_tag(&(*scopes)[i]) == DW_TAG_subprogram) return i + 1;
    return 0;
}

static void find_local(const Record *question, Dwfl_Module *module, u64 address,
                       HostVariable *found) {
    Dwarf_Die *unit = NULL, *scopes = NULL;
    int outermost = scopes_at(module, address, &unit, &scopes) - 1;
    for (int i = 0; i <= outermost; i++) {
        Dwarf_Die child;
        for (int end = dwarf_child(&scopes[i], &child); !end; end = dwarf_siblingof(&child, &child))
            if (dwarf_tag(&child) == DW_TAG_variable ||
                dwarf_tag(&child) == DW_TAG_formal_parameter)
                consider(question, unit, &scopes[outermost], &child, found);
    }
    free(scopes);
}

// The table of symbols has sizes even without -g.
static void find_static(Dwfl_Module *module, u64 address, HostVariable *found) {
    GElf_Off offset = 0;
    GElf_Sym symbol;
    const char *name = dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);
    if (name && GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && offset < symbol.st_size)
        *found = (HostVariable){.name = name, .size = symbol.st_size, .offset = offset};
}

bool host_variable_find(const Record *question, HostVariable *found) {
    Dwfl_Module *module = binary_open(record_string(question, QUESTION_MODULE, ""));
    u64 address = (u64)record_number(question, QUESTION_ADDRESS, 0);
    *found = (HostVariable){0};
    if (module && record_fact(question, QUESTION_FROM_CALL_FRAME))
        find_local(question, module, address, found);
    else if (module)
        find_static(module, address, found);
    return found->size;
}

static void add_members(Dwarf_Die *type, NamedValue form, const u8 *bytes, size_t size,
                        NamedValues *values) {
    int tag = dwarf_tag(type);
    Dwarf_Die member, inner;
    if (tag != DW_TAG_structure_type && tag != DW_TAG_class_type) {
        ScalarForm scalar =
            tag == DW_TAG_pointer_type ? FORM_ADDRESS : binary_number(type, DW_AT_encoding);
        if (size_of(type) <= size && (form.text = scalar_text(scalar, bytes, size_of(type))))
            VEC_PUSH(values, form);
        return;
    }
    for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member)) {
        u64 start = binary_number(&member, DW_AT_data_member_location);
        const char *name = binary_text(&member, DW_AT_name);
        NamedValue part = form;
        if (name) part.name = xformat("%s.%s", form.name, name + strspn(name, "_"));
        if (dwarf_hasattr(&member, DW_AT_data_member_location) &&
            !dwarf_hasattr(&member, DW_AT_bit_size) && start < size && type_of(&member, &inner))
            add_members(&inner, part, bytes + start, size - start, values);
    }
}

// nvcc gives each kernel a host function of the same name and parameters.
static bool find_stub(Dwfl_Module *module, const char *kernel, Dwarf_Die *stub) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    int index = dwfl_module_getsymtab(module);
    while (--index > 0 &&
           !same_text(dwfl_module_getsym_info(module, index, &symbol, &address, NULL, NULL, NULL),
                      kernel)) {
    }
    Dwarf_Die *unit = NULL, *scopes = NULL;
    int count = index > 0 ? scopes_at(module, address, &unit, &scopes) : 0;
    if (count) *stub = scopes[count - 1];
    free(scopes);
    return count;
}

bool host_argument_members(const char *module, const char *kernel, NamedValue form, const u8 *bytes,
                           size_t size, NamedValues *values) {
    Dwarf_Die stub, child, type;
    size_t before = values->count, position = 0;
    if (!binary_open(module) || !find_stub(binary_open(module), kernel, &stub)) return false;
    for (int end = dwarf_child(&stub, &child); !end; end = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter || position++ != form.number ||
            !type_of(&child, &type))
            continue;
        // The host's stand-in for a device lambda has members of its own.
        if (!starts_with(binary_text(&type, DW_AT_name) ?: "__nv", "__nv"))
            add_members(&type, form, bytes, size, values);
    }
    return values->count > before;
}
