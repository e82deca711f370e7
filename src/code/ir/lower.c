// Walks a function's instructions, hands each to its lowering, and deals with guards and refusals.
#include "code/decode/definitions.h"
#include "code/ir/builder.h"
#include "code/ir/coverage.h"
#include "code/ir/fuse.h"

#include <string.h>

const PtxInstruction *lower_instruction(const Lower *lower) { return lower->instruction; }
const Decoded *lower_decoded(const Lower *lower) { return lower->decoded; }
Arena *lower_arena(Lower *lower) { return &lower->program->arena; }

void lower_refuse_because(Lower *lower, const char *what, const char *name) {
    if (lower->refusal) return;
    char *text = xformat("%s %s", what, name);
    lower->refusal = arena_text(lower_arena(lower), text, strlen(text));
    free(text);
}

void lower_refuse(Lower *lower) {
    lower_refuse_because(lower, "the instruction", lower->instruction->spelling);
}

static bool take(Lower *lower, const char *qualifier, size_t length) {
    FOR_EACH_BIT (i, lower->untaken) {
        const char *present = lower->instruction->qualifiers[i];
        if (strncmp(present, qualifier, length) != 0 || present[length]) continue;
        lower->untaken &= ~(1U << i);
        return true;
    }
    return false;
}

bool lower_take(Lower *lower, const char *qualifier) {
    return take(lower, qualifier, strlen(qualifier));
}

int lower_take_one(Lower *lower, const char *choices) {
    for (int index = 0; lower->untaken && *choices; index++) {
        size_t length = strcspn(choices, " ");
        if (take(lower, choices, length)) return index;
        choices += length + (choices[length] == ' ');
    }
    return -1;
}

u32 lower_take_choice(Lower *lower, const char *choices) {
    int index = lower_take_one(lower, choices);
    return (u32)MAX(index, 0);
}

u32 lower_take_required(Lower *lower, const char *choices) {
    int index = lower_take_one(lower, choices);
    if (index < 0) lower_refuse(lower);
    return (u32)MAX(index, 0);
}

PtxType lower_type(Lower *lower, u32 index) {
    if (index < lower->instruction->type_count) return lower->instruction->types[index];
    lower_refuse(lower);
    return PTX_B32;
}

const PtxOperand *lower_operand(Lower *lower, u32 index) {
    static const PtxOperand sink = {.kind = PTX_OPERAND_SINK};
    if (index < lower->instruction->operand_count) return &lower->instruction->operands[index];
    lower_refuse(lower);
    return &sink;
}

Operand lower_word(Lower *lower, u32 index) {
    return lower_source(lower, lower_operand(lower, index), PTX_U32).lo;
}

u32 lower_virtuals(Lower *lower, u32 count) {
    lower->virtual_count += count;
    return lower->virtual_count - count;
}

Operand lower_temporary(Lower *lower) { return operand_at(BANK_FRAME, lower_virtuals(lower, 1)); }
Operand lower_temporary_predicate(Lower *lower) {
    return lower_temporary(lower) | OPERAND_PREDICATE;
}
Operand lower_carry(Lower *lower) { return lower->carry; }

Insn *lower_emit(Lower *lower, Op op, u32 result_count, u32 source_count, const Operand *args) {
    Operand *kept = ARENA_NEW(&lower->scratch, Operand, result_count + source_count + 1);
    for (u32 i = 0; i < result_count + source_count; i++) kept[i] = args[i];
    VEC_PUSH(&lower->insns, (Insn){.arg = kept,
                                   .op = op,
                                   .result_count = (u16)result_count,
                                   .source_count = (u16)source_count,
                                   .ptx_index = lower->ptx_index,
                                   .place = lower->instruction->place});
    return &VEC_LAST(&lower->insns);
}

Operand lower_operation(Lower *lower, Op op, u32 mode, Operand a, Operand b) {
    Operand result = lower_temporary(lower);
    EMIT(lower, op, 1, result, a, b)->mode = mode;
    return result;
}

Operand lower_unary(Lower *lower, Op op, u32 mode, Operand a) {
    Operand result = lower_temporary(lower);
    EMIT(lower, op, 1, result, a)->mode = mode;
    return result;
}

// False if there is no lowering for the instruction, or none for its types and operands.
static bool dispatch(Lower *lower) {
    static Lowering *const *const tables[] = {
        move_lowerings,       memory_lowerings, control_lowerings, sync_lowerings, async_lowerings,
        tensor_map_lowerings, matrix_lowerings, texture_lowerings, tmem_lowerings};
    const Decoded *decoded = lower->decoded;
    if (decoded->class == CLASS_HINT) {
        if (decoded->effects & EFFECT_ALIGNED) lower_converge(lower);
        return true;
    }
    for (u32 i = 0; i < COUNT_OF(tables); i++) {
        if (!tables[i][decoded->opcode]) continue;
        tables[i][decoded->opcode](lower);
        return true;
    }
    return lower_direct(lower) || frame_lower_piece(lower) || lower_arithmetic(lower);
}

static void refuse_qualifier(Lower *lower) {
    char *what = xformat("the qualifier .%s of the instruction", lower->decoded->unknown);
    lower_refuse_because(lower, what, lower->instruction->spelling);
    free(what);
}

static void lower_unguarded(Lower *lower) {
    size_t start = lower->insns.count;
    if (lower->decoded->unknown)
        refuse_qualifier(lower);
    else if (!dispatch(lower) || lower->untaken)
        lower_refuse(lower);
    math_mark_inlined(lower);
    if (!lower->refusal) return;
    lower->insns.count = start;
    lower_emit(lower, OP_UNSUPPORTED, 0, 0, NULL)->detail = lower->refusal;
}

// Branches name PTX instructions until all are lowered.
static void lower_one(Lower *lower, u32 index, const CoverageLowering *coverage) {
    const PtxInstruction *instruction = &lower->body->instructions[index];
    lower->instruction = instruction;
    lower->ptx_index = index;
    lower->decoded = decode(instruction);
    lower->untaken = lower->decoded->options;
    lower->refusal = NULL;
    coverage_lower_point(lower, coverage, index);
    if (instruction->guard) {
        PtxOperand guard = *instruction->guard;
        bool negated = guard.negated;
        guard.negated = false;
        Operand predicate = lower_source(lower, &guard, PTX_PRED).lo;
        bool branches = lower_is(lower, OPCODE_BRA) && !lower->decoded->unknown &&
                        instruction->operand_count == 1 &&
                        instruction->operands[0].kind == PTX_OPERAND_LABEL;
        Insn *branch =
            EMIT(lower, branches != negated ? OP_BRANCH_IF : OP_BRANCH_UNLESS, 0, predicate);
        branch->mode = branches ? instruction->operands[0].index : index + 1;
        if (branches && !lower->refusal) return;
    }
    lower_unguarded(lower);
}

void lower_function(Lower *lower) {
    static const Place nowhere = {.function = "?"};
    const PtxBody *body = lower->body;
    u32 count = body->instruction_count;
    // The function's entry and its end are lowered as if for an instruction that does nothing.
    PtxInstruction edge = {.opcode = "", .spelling = "", .place = &nowhere};
    const Decoded nothing = {0};
    u32 *starts = ARENA_NEW(&lower->scratch, u32, count + 1);
    lower->first_virtual = ARENA_NEW(&lower->scratch, u32, body->register_count + 1);
    lower->carry = lower_temporary(lower);
    lower_constant(lower, 0);
    lower->definitions = find_definitions(lower->function, lower->body, &lower->scratch);
    lower->branch_targets = find_branch_targets(body, &lower->scratch);
    lower->fusions = find_fusions(lower);
    frame_lay_out(lower);

    lower->instruction = &edge;
    lower->decoded = &nothing;
    if (count) edge.place = body->instructions[0].place;
    lower_entry(lower);
    CoverageLowering coverage = coverage_lower_entry(lower);
    for (u32 i = 0; i < count; i++) {
        starts[i] = (u32)lower->insns.count;
        lower_one(lower, i, &coverage);
    }
    coverage_points_free(&coverage.found);
    starts[count] = (u32)lower->insns.count;
    lower->instruction = &edge;
    lower->decoded = &nothing;
    if (count) edge.place = body->instructions[count - 1].place;
    lower_return(lower);
    lower->instruction = NULL;
    lower->decoded = NULL;
    VEC_EACH (insn, &lower->insns)
        if (op_is_branch(insn->op)) insn->mode = starts[insn->mode];
}
