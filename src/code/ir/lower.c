// Walks a function's instructions, hands each to its family, and deals with guards and refusals.
#include "code/ir/builder.h"
#include "code/ptx/definitions.h"

#include <string.h>

const PtxInstruction *lower_instruction(const Lower *lower) { return lower->instruction; }
Arena *lower_arena(Lower *lower) { return &lower->program->arena; }

bool lower_is(const Lower *lower, const char *opcode) {
    return !strcmp(lower->instruction->opcode, opcode);
}

bool lower_by_form(Lower *lower, const Form *forms) {
    for (; forms->opcode; forms++) {
        if (!lower_is(lower, forms->opcode)) continue;
        forms->lower(lower);
        return true;
    }
    return false;
}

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
    for (u32 i = 0; i < lower->instruction->qualifier_count; i++) {
        const char *held = lower->instruction->qualifiers[i];
        if (lower->taken >> i & 1 || strncmp(held, qualifier, length) != 0 || held[length])
            continue;
        lower->taken |= 1U << i;
        return true;
    }
    return false;
}

bool lower_take(Lower *lower, const char *qualifier) {
    return take(lower, qualifier, strlen(qualifier));
}

int lower_take_one(Lower *lower, const char *choices) {
    for (int index = 0; *choices; index++) {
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

void lower_take_all(Lower *lower) { lower->taken = UINT32_MAX; }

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

static void lower_unguarded(Lower *lower) {
    static bool (*const families[])(Lower *) = {
        frame_lower_piece, lower_move,  lower_memory, lower_control, lower_arithmetic,
        lower_sync,        lower_async, lower_matrix, lower_texture,
    };
    size_t start = lower->insns.count;
    bool known = false;
    for (u32 i = 0; i < COUNT_OF(families) && !known; i++) known = families[i](lower);
    u32 all = (u32)((UINT64_C(1) << lower->instruction->qualifier_count) - 1);
    if (!known || all & ~lower->taken) lower_refuse(lower);
    if (!lower->refusal) return;
    lower->insns.count = start;
    lower_emit(lower, OP_UNSUPPORTED, 0, 0, NULL)->detail = lower->refusal;
}

// Branches name PTX instructions until all are lowered.
static void lower_one(Lower *lower, u32 index) {
    const PtxInstruction *instruction = &lower->body->instructions[index];
    lower->instruction = instruction;
    lower->taken = 0;
    lower->refusal = NULL;
    if (instruction->guard) {
        PtxOperand guard = *instruction->guard;
        bool negated = guard.negated;
        guard.negated = false;
        Operand predicate = lower_source(lower, &guard, PTX_PRED).lo;
        bool branches = lower_is(lower, "bra") && instruction->operand_count == 1 &&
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
    PtxInstruction edge = {.opcode = "", .spelling = "", .place = &nowhere};
    u32 *starts = ARENA_NEW(&lower->scratch, u32, count + 1);
    lower->first_virtual = ARENA_NEW(&lower->scratch, u32, body->register_count + 1);
    lower->carry = lower_temporary(lower);
    lower_constant(lower, 0);
    lower->definitions = ptx_definitions(lower->function, lower->body, &lower->scratch);
    frame_lay_out(lower);

    lower->instruction = &edge;
    if (count) edge.place = body->instructions[0].place;
    lower_entry(lower);
    for (u32 i = 0; i < count; i++) {
        starts[i] = (u32)lower->insns.count;
        lower_one(lower, i);
    }
    starts[count] = (u32)lower->insns.count;
    lower->instruction = &edge;
    if (count) edge.place = body->instructions[count - 1].place;
    lower_return(lower);
    lower->instruction = NULL;
    VEC_EACH (insn, &lower->insns)
        if (op_is_branch(insn->op)) insn->mode = starts[insn->mode];
}
