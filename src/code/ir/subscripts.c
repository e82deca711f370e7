// With -G, an address is built a subscript at a time from a variable or a parameter whose type is
// known. This follows those steps through the type, and checks each subscript of an inner array.
//
// A cast leaves no trace in PTX, so `s->first[i]` looks like `((int *)s)[i]`, and `a[0][i]` like a
// flat view of `a`. Only what cannot be such a view is checked: a member that does not begin its
// struct, and a row that the same statement chose by a subscript.
#include "code/ir/subscripts.h"

#include "code/ir/builder.h"
#include "code/ptx/debug.h"

enum { LONGEST_ADDRESS = 24, DEEPEST_TYPE = 16, MOST_SUBSCRIPTS = 8 };

// A type, or what is left of an array once its leading dimensions have been chosen.
typedef struct Shaped {
    const DebugEntry *type, *dimension;
} Shaped;

typedef struct Subscript {
    const PtxOperand *bytes; // the index times the element's size
    InnerArray array;
} Subscript;

// An address, as far as it has been followed.
typedef struct Descent {
    const PtxVariable *variable; // until the type is known
    Shaped object;               // that it points into
    u64 offset;                  // from that object's start
    const Place *chosen_at;      // where a subscript chose the object; else NULL
    Subscript subscripts[MOST_SUBSCRIPTS];
    u32 count;
} Descent;

static Shaped shaped(const DebugEntry *type) {
    return (Shaped){type, type && type->tag == DEBUG_ARRAY ? type->child : NULL};
}

static Shaped element_of(Shaped array) {
    return array.dimension->sibling ? (Shaped){array.type, array.dimension->sibling}
                                    : shaped(debug_type_of(array.type));
}

static u64 size_of(Shaped object) {
    u64 count = 1;
    for (u32 depth = 0; object.dimension && depth < DEEPEST_TYPE; depth++) {
        count *= object.dimension->count;
        object = element_of(object);
    }
    if (!object.type) return 0;
    return count * debug_size_of(object.type);
}

static const DebugEntry *member_at(const DebugEntry *type, u64 offset) {
    if (!type || (type->tag != DEBUG_STRUCT && type->tag != DEBUG_CLASS)) return NULL;
    for (const DebugEntry *member = type->child; member; member = member->sibling)
        if (member->tag == DEBUG_MEMBER && member->placed &&
            offset - member->offset < size_of(shaped(debug_type_of(member))))
            return member;
    return NULL;
}

static const PtxInstruction *definition_of(const Lower *lower, const PtxOperand *operand) {
    return operand->kind == PTX_OPERAND_REG ? lower->definitions[operand->index] : NULL;
}

static u64 scale_of(const Lower *lower, const PtxOperand *bytes) {
    const PtxInstruction *product = definition_of(lower, bytes);
    if (!product || product->operand_count != 3 || product->operands[2].kind != PTX_OPERAND_INT)
        return 1;
    u64 factor = product->operands[2].value;
    Opcode opcode = decode(product)->opcode;
    return opcode == OPCODE_SHL ? UINT64_C(1) << factor % 64 : opcode == OPCODE_MUL ? factor : 1;
}

// Goes down to the array that starts here and has elements of the subscript's size.
static bool take_subscript(const Lower *lower, Descent *descent, const PtxInstruction *sum) {
    const PtxOperand *bytes = &sum->operands[2];
    u64 scale = scale_of(lower, bytes);
    if (descent->variable) {
        descent->object =
            shaped(debug_variable_type(lower->function->module, descent->variable->name, 0));
        descent->variable = NULL;
    }
    // A pointer steps from one whole object to another, which undoes the check that chose it.
    if (!descent->offset && scale == size_of(descent->object) &&
        !(descent->object.dimension && descent->object.dimension->count == 1)) {
        descent->count = 0;
        descent->chosen_at = sum->place;
        return true;
    }
    bool is_row = descent->chosen_at == sum->place;
    const DebugEntry *member = NULL;
    for (u32 depth = 0; depth < DEEPEST_TYPE && descent->count < MOST_SUBSCRIPTS; depth++) {
        Shaped object = descent->object;
        if (!object.dimension) {
            if (!(member = member_at(object.type, descent->offset))) return false;
            descent->object = shaped(debug_type_of(member));
            descent->offset -= member->offset;
            is_row = false;
            continue;
        }
        u64 size = size_of(descent->object = element_of(object)), count = object.dimension->count;
        if (!size) return false;
        if (size == scale && !descent->offset) {
            if (count > 1 && (is_row || (member && member->offset)))
                descent->subscripts[descent->count++] =
                    (Subscript){bytes, {member ? member->name : NULL, count, size}};
            descent->chosen_at = sum->place;
            return true;
        }
        descent->offset %= size;
        is_row = false;
        member = NULL;
    }
    return false;
}

static bool take_constant(const Lower *lower, Descent *descent, u64 offset) {
    if (descent->variable && descent->variable->space == PTX_LOCAL) {
        descent->object =
            shaped(debug_variable_type(lower->function->module, descent->variable->name, offset));
        descent->variable = NULL;
        return true;
    }
    descent->offset += offset;
    return descent->variable || descent->offset < size_of(descent->object);
}

static bool take_parameter(const Lower *lower, Descent *descent, const PtxOperand *address) {
    const PtxFunction *function = lower->function;
    if (address->kind != PTX_OPERAND_ADDRESS || address->items->kind != PTX_OPERAND_VARIABLE)
        return false;
    for (u32 i = 0; i < function->param_count; i++) {
        if (function->params[i] != address->items->variable) continue;
        const DebugEntry *type = debug_type_of(debug_parameter(function, i));
        if (!type || (type->tag != DEBUG_POINTER && type->tag != DEBUG_REFERENCE)) return false;
        descent->object = shaped(debug_type_of(type));
        return true;
    }
    return false;
}

// False if the address is made in some other way. Then nothing is checked.
static bool descend(const Lower *lower, Descent *descent, const PtxOperand *address, u32 depth) {
    if (address->kind == PTX_OPERAND_VARIABLE) {
        descent->variable = address->variable;
        descent->offset = address->value;
        return true;
    }
    const PtxInstruction *definition = definition_of(lower, address);
    if (!definition || definition->operand_count < 2 || depth == LONGEST_ADDRESS) return false;
    const PtxOperand *operands = definition->operands;
    switch (decode(definition)->opcode) {
    case OPCODE_LD: return take_parameter(lower, descent, &operands[1]);
    case OPCODE_MOV:
    case OPCODE_CVT:
    case OPCODE_CVTA:
    case OPCODE_CVTA_TO: return descend(lower, descent, &operands[1], depth + 1);
    case OPCODE_ADD:
        if (definition->operand_count != 3 || !descend(lower, descent, &operands[1], depth + 1))
            return false;
        if (operands[2].kind == PTX_OPERAND_INT)
            return take_constant(lower, descent, operands[2].value);
        return definition_of(lower, &operands[2]) &&
               lower_register_bits(lower, &operands[2]) == 64 &&
               take_subscript(lower, descent, definition);
    default: return false;
    }
}

void lower_subscripts(Lower *lower, const PtxOperand *address) {
    Descent descent = {0};
    if (!lower->function->module->debug || lower->decoded->class != CLASS_ACCESS ||
        !descend(lower, &descent, address->items, 0) || !descent.count ||
        !take_constant(lower, &descent, address->value))
        return;
    for (const Subscript *each = descent.subscripts; each < descent.subscripts + descent.count;
         each++) {
        Value bytes = lower_source(lower, each->bytes, PTX_U64);
        EMIT(lower, OP_SUBSCRIPT, 0, bytes.lo, bytes.hi)->detail =
            arena_copy(lower_arena(lower), &each->array, sizeof each->array);
    }
}
