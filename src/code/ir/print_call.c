// Walks back from a call of vprintf through the straight code before it.
#include "code/ir/print_call.h"

#include "code/decode/definitions.h"
#include "code/ir/builder.h"

enum { MOST_WORDS = 64 };

// The instruction that always runs just before this one, or NULL. An earlier call ends the search
// too, since it may have used the same buffer.
static const PtxInstruction *before(const Lower *lower, const PtxInstruction *at) {
    u32 index = (u32)(at - lower->body->instructions);
    if (!index || lower->branch_targets[index]) return NULL;
    const Decoded *decoded = decode(--at);
    if (decoded->class == CLASS_CALL) return NULL;
    return decoded->class != CLASS_BRANCH || branches_to_next(lower->body, index - 1) ? at : NULL;
}

static const PtxVariable *stored_variable(const Lower *lower, const PtxInstruction *instruction,
                                          i64 *offset) {
    if (decode(instruction)->opcode != OPCODE_ST || instruction->operand_count < 2 ||
        !instruction->type_count || instruction->guard)
        return NULL;
    return lower_known_variable(lower, instruction->operands, offset);
}

static const PtxOperand *value_passed(const Lower *lower, const PtxOperand *param) {
    i64 offset;
    if (param->kind != PTX_OPERAND_VARIABLE) return param;
    for (const PtxInstruction *at = lower->instruction; (at = before(lower, at));)
        if (stored_variable(lower, at, &offset) == param->variable) return &at->operands[1];
    return NULL;
}

// Follows copies of a register. The definition is NULL for a literal, or where there are several.
static const PtxOperand *original(const Lower *lower, const PtxOperand *value,
                                  const PtxInstruction **definition) {
    enum { MOST_STEPS = 8 };
    for (u32 step = 0;; step++) {
        *definition = value->kind == PTX_OPERAND_REG ? lower->definitions[value->index] : NULL;
        if (step == MOST_STEPS || !*definition || (*definition)->operand_count != 2 ||
            decode(*definition)->opcode != OPCODE_MOV ||
            (*definition)->operands->kind != PTX_OPERAND_REG)
            return value;
        value = &(*definition)->operands[1];
    }
}

static bool is_integer_parameter(const PtxInstruction *load) {
    const PtxOperand *from = &load->operands[load->operand_count - 1];
    return from->kind == PTX_OPERAND_ADDRESS && from->items->kind == PTX_OPERAND_VARIABLE &&
           from->items->variable->space == PTX_PARAM && from->items->variable->type == PTX_U64;
}

// Compilers load, select and store a double as bits, and the math library builds one from bits. So
// only arithmetic, or the declared type of a parameter, shows that a value is an integer.
static NumberKind kind_of(const PtxInstruction *store, const PtxInstruction *definition) {
    if (ptx_type_is_float(store->types[0])) return NUMBER_FLOAT;
    if (!definition || !definition->type_count) return NUMBER_UNKNOWN;
    if (ptx_type_is_float(definition->types[0])) return NUMBER_FLOAT;
    switch (decode(definition)->opcode) {
    case OPCODE_ADD:
    case OPCODE_SUB:
    case OPCODE_MUL:
    case OPCODE_MAD:
    case OPCODE_DIV:
    case OPCODE_REM:
    case OPCODE_CVT: return NUMBER_INTEGER;
    case OPCODE_LD: return is_integer_parameter(definition) ? NUMBER_INTEGER : NUMBER_UNKNOWN;
    default: return NUMBER_UNKNOWN;
    }
}

// Enters the elements of a store by their words. False if they are no arguments of printf.
static bool note_store(const Lower *lower, const PtxInstruction *store, i64 offset,
                       PrintArgument *by_word) {
    const PtxOperand *data = &store->operands[1];
    u32 size = ptx_type_bits(store->types[0]) / 8;
    if ((size != 4 && size != 8) || offset % size) return false;
    for (u32 i = 0; i < lower_element_count(data) && offset < MOST_WORDS * 4; i++, offset += size) {
        const PtxInstruction *definition;
        const PtxOperand *value =
            original(lower, data->kind == PTX_OPERAND_VECTOR ? &data->items[i] : data, &definition);
        if (by_word[offset / 4].size) return false;
        by_word[offset / 4] = (PrintArgument){(u32)offset, size, kind_of(store, definition),
                                              value->kind == PTX_OPERAND_INT};
    }
    return true;
}

// The buffer is part of the function's one local variable, and ends at the first hole.
static void list_arguments(Lower *lower, const PtxOperand *buffer, PrintSite *print) {
    PrintArgument by_word[MOST_WORDS] = {0};
    i64 start, offset;
    const PtxVariable *variable = lower_known_variable(lower, buffer, &start);
    if (!variable || variable->space != PTX_LOCAL) return;
    i64 end = (i64)variable->size;
    for (const LocalObject *object = lower->objects.items + 2;
         lower->depot_arrays && object < lower->objects.items + lower->objects.count; object++)
        if (object->offset == start) end = start + object->size;
    for (const PtxInstruction *at = lower->instruction; (at = before(lower, at));)
        if (stored_variable(lower, at, &offset) == variable && offset >= start && offset < end &&
            !note_store(lower, at, offset - start, by_word))
            return;
    PrintArgument *arguments = ARENA_NEW(lower_arena(lower), PrintArgument, MOST_WORDS);
    for (u32 word = 0; word < MOST_WORDS; word += by_word[word].size / 4) {
        if (!by_word[word].size && word % 2 && word + 1 < MOST_WORDS && by_word[word + 1].size == 8)
            word++;
        if (!by_word[word].size) {
            print->known = print->count;
            break;
        }
        arguments[print->count++] = by_word[word];
    }
    print->arguments = arguments;
}

const PrintSite *print_site_of(Lower *lower, const Site *site, const PtxOperand *passed) {
    PrintSite *print = ARENA_NEW(lower_arena(lower), PrintSite, 1);
    print->site = site;
    if (passed->kind != PTX_OPERAND_LIST || passed->count != 2) return print;
    const PtxOperand *buffer = value_passed(lower, &passed->items[1]);
    if (buffer) list_arguments(lower, buffer, print);
    return print;
}
