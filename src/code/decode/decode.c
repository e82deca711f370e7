// Finds an instruction's row, and gives each qualifier the meaning that the row allows. This is
// done once for each spelling in a module.
#include "base/text.h"
#include "code/decode/table.h"

#include <stdlib.h>

static bool list_has(const char *words, const char *word) {
    return words_have(words, word, strlen(word));
}

// Whether the instruction has the row's opcode, and the rest of its name among its qualifiers. Sets
// a bit in `used` for each of those.
static bool has_name(const PtxInstruction *instruction, const char *name, u32 *used) {
    if (*name != *instruction->opcode || !starts_with(name, instruction->opcode)) return false;
    *used = 0;
    for (name += strlen(instruction->opcode); *name == '.';) {
        size_t length = strcspn(++name, ".");
        u32 i = 0;
        while (i < instruction->qualifier_count &&
               (strncmp(instruction->qualifiers[i], name, length) != 0 ||
                instruction->qualifiers[i][length]))
            i++;
        if (i == instruction->qualifier_count) return false;
        *used |= 1U << i;
        name += length;
    }
    return !*name;
}

// The longest name wins, and then the earliest row.
static Opcode find_opcode(const PtxInstruction *instruction, u32 *name_words) {
    Opcode best = OPCODE_UNKNOWN;
    for (Opcode opcode = OPCODE_UNKNOWN + 1; opcode < OPCODE_COUNT; opcode++) {
        u32 used;
        if (!has_name(instruction, instruction_rows[opcode].name, &used)) continue;
        if (best && count_bits(used) <= count_bits(*name_words)) continue;
        best = opcode;
        *name_words = used;
    }
    return best;
}

static u64 field_bit(size_t offset) { return UINT64_C(1) << offset / sizeof(u32); }
_Static_assert(sizeof(Decoded) <= 64 * sizeof(u32), "field_bit needs a bit for each field");

// A field is given once. So the second space of a copy finds the row of SOURCE_SPACE, and a second
// scope finds no row.
static const QualifierRow *find_qualifier(const InstructionRow *row, const char *word, u64 given) {
    for (const QualifierRow *qualifier = qualifier_rows; qualifier->set; qualifier++)
        if (!(qualifier->field && given & field_bit(qualifier->field)) &&
            list_has(qualifier->words, word) && list_has(row->qualifiers, qualifier->set))
            return qualifier;
    return NULL;
}

// "m16n8k8" or "m8n8".
static void read_shape(const char *word, u32 shape[3]) {
    for (u32 i = 0; *word; i++) {
        char *end;
        u64 size = strtoul(word + 1, &end, 10);
        shape[i] = (u32)MIN(size, UINT32_MAX);
        word = end;
    }
}

static void add_qualifier(Decoded *decoded, const char *word, u32 bit, u64 *given) {
    const InstructionRow *row = &instruction_rows[decoded->opcode];
    const QualifierRow *qualifier = find_qualifier(row, word, *given);
    if (!qualifier) {
        if (!list_has(row->qualifiers, word) || names_qualifier_set(word, strlen(word)))
            decoded->unknown = decoded->unknown ? decoded->unknown : word;
        else
            *(row->class == CLASS_HINT ? &decoded->hint_words : &decoded->options) |= bit;
        return;
    }
    decoded->effects |= qualifier->effects;
    if (qualifier->fate == FATE_HARMLESS)
        decoded->hint_words |= bit;
    else if (!qualifier->field && !qualifier->effects)
        decoded->options |= bit;
    if (!qualifier->field) return;
    *given |= field_bit(qualifier->field);
    if (qualifier->field == offsetof(Decoded, space)) decoded->space_word = bit;
    if (qualifier->field == offsetof(Decoded, shape))
        read_shape(word, decoded->shape);
    else
        *(u32 *)((u8 *)decoded + qualifier->field) = qualifier->value;
}

// What follows from several qualifiers together.
static void add_consequences(Decoded *decoded, const PtxInstruction *instruction) {
    bool is_access = decoded->class == CLASS_ACCESS;
    if (!decoded->size && decoded->effects & (EFFECT_READS | EFFECT_WRITES) &&
        instruction->type_count && !decoded->shape[0])
        decoded->size = decoded->count * ptx_type_bits(instruction->types[0]) / 8;
    if (decoded->semantics == SEMANTICS_VOLATILE) decoded->scope = SCOPE_SYSTEM;
    if (decoded->space == PTX_SHARED || decoded->source_space == PTX_SHARED)
        decoded->effects |= EFFECT_SHARED;
    bool is_async_flag = decoded->effects & EFFECT_ASYNC && decoded->semantics == SEMANTICS_RELEASE;
    if ((is_access || is_async_flag || decoded->class == CLASS_FENCE) &&
        (acquires(decoded->semantics) || releases(decoded->semantics)))
        decoded->effects |= EFFECT_ORDERS;
    if (decoded->semantics) decoded->effects |= EFFECT_POLLS;
    if (!is_access || !(decoded->effects & EFFECT_ASSIGNS)) decoded->effects &= ~(u32)EFFECT_POLLS;
}

Decoded decode_opcode(Opcode opcode) {
    const InstructionRow *row = &instruction_rows[opcode];
    bool assigns = row->class == CLASS_COMPUTE || row->class == CLASS_ADDRESS;
    return (Decoded){.opcode = opcode,
                     .class = row->class,
                     .effects = row->effects | (assigns ? EFFECT_ASSIGNS : 0),
                     .size = row->size,
                     .count = 1,
                     .semantics = row->semantics,
                     .scope = row->scope,
                     .proxy = row->proxy,
                     .kind = row->kind};
}

static COLD Decoded *decode_anew(const PtxInstruction *instruction) {
    Decoded *decoded = xalloc(sizeof *decoded);
    u32 name_words = 0;
    u64 given = 0;
    *decoded = decode_opcode(find_opcode(instruction, &name_words));
    for (u32 i = 0; decoded->opcode && i < instruction->qualifier_count; i++)
        if (!(name_words >> i & 1))
            add_qualifier(decoded, instruction->qualifiers[i], 1U << i, &given);
    add_consequences(decoded, instruction);
    return decoded;
}

const Decoded *decode(const PtxInstruction *instruction) {
    void *known = __atomic_load_n(instruction->meaning, __ATOMIC_ACQUIRE);
    if (LIKELY(known)) return known;
    Decoded *decoded = decode_anew(instruction);
    if (__atomic_compare_exchange_n(instruction->meaning, &known, decoded, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return decoded;
    free(decoded); // another thread was first
    return known;
}

static u32 effects_of_call(const PtxInstruction *call) {
    for (const PtxOperand *callee = call->operands; callee < call->operands + call->operand_count;
         callee++) {
        if (callee->kind == PTX_OPERAND_REG) return EFFECT_CALLS_POINTER;
        if (callee->kind != PTX_OPERAND_FUNCTION) continue;
        if (starts_with(callee->function->name, "__cudaCDP")) return EFFECT_LAUNCHES;
        if (same_text(callee->function->name, "malloc") ||
            same_text(callee->function->name, "free"))
            return EFFECT_HEAP;
        if (same_text(callee->function->name, "vprintf")) return EFFECT_PRINTS;
        if (same_text(callee->function->name, "cudaGraphSetConditional"))
            return EFFECT_SETS_CONDITION;
        if (starts_with(callee->function->name, "cudaGraph") && !callee->function->has_body)
            return EFFECT_USES_GRAPHS;
    }
    return 0;
}

u32 decode_effects(const PtxInstruction *instruction) {
    const Decoded *decoded = decode(instruction);
    if (decoded->class == CLASS_CALL && instruction->operand_count)
        return decoded->effects | effects_of_call(instruction);
    if (decoded->class == CLASS_BARRIER && decode_is_counted(instruction))
        return decoded->effects | EFFECT_GATES;
    if (decoded->class == CLASS_COLLECTIVE) return decoded->effects | EFFECT_JOINS_LANES;
    for (u32 i = 1; i < instruction->operand_count; i++) {
        const PtxOperand *source = &instruction->operands[i];
        if (source->kind == PTX_OPERAND_FUNCTION && !source->function->is_kernel)
            return decoded->effects | EFFECT_NAMES_FUNCTION;
    }
    return decoded->effects;
}
