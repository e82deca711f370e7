#include "code/decode/definitions.h"

#include "base/text.h"
#include "code/decode/decode.h"

static void note_definition(const PtxInstruction **definitions, bool *assigned,
                            const PtxInstruction *instruction, const PtxOperand *operand) {
    if (operand->kind == PTX_OPERAND_REG) {
        bool first = !assigned[operand->index] && !instruction->guard;
        definitions[operand->index] = first ? instruction : NULL;
        assigned[operand->index] = true;
    } else if (operand->kind >= PTX_OPERAND_VECTOR && operand->kind <= PTX_OPERAND_PAIR) {
        for (u32 i = 0; i < operand->count; i++)
            note_definition(definitions, assigned, instruction, &operand->items[i]);
    }
}

// Takes every first operand for a result, which at worst hides a definition.
const PtxInstruction **find_definitions(const PtxFunction *function, const PtxBody *body,
                                        Arena *arena) {
    bool *assigned = ARENA_NEW(arena, bool, body->register_count + 1);
    const PtxInstruction **definitions =
        ARENA_NEW(arena, const PtxInstruction *, body->register_count + 1);
    for (u32 i = 0; i < function->param_count; i++)
        if (function->params[i]->space == PTX_REG) assigned[function->params[i]->reg] = true;
    for (u32 i = 0; i < body->instruction_count; i++)
        if (body->instructions[i].operand_count)
            note_definition(definitions, assigned, &body->instructions[i],
                            body->instructions[i].operands);
    return definitions;
}

bool branches_to_next(const PtxBody *body, u32 index) {
    const PtxInstruction *instruction = &body->instructions[index];
    return instruction->operand_count == 1 && instruction->operands->kind == PTX_OPERAND_LABEL &&
           instruction->operands->index == index + 1;
}

static void note_labels(bool *targets, const PtxOperand *operands, u32 count) {
    for (u32 i = 0; i < count; i++) {
        if (operands[i].kind == PTX_OPERAND_LABEL) targets[operands[i].index] = true;
        note_labels(targets, operands[i].items, operands[i].count);
    }
}

const bool *find_branch_targets(const PtxBody *body, Arena *arena) {
    bool *targets = ARENA_NEW(arena, bool, body->instruction_count + 1);
    for (u32 i = 0; i < body->instruction_count; i++)
        if (!branches_to_next(body, i))
            note_labels(targets, body->instructions[i].operands,
                        body->instructions[i].operand_count);
    return targets;
}

static bool is_depot_base(const PtxInstruction *const *definitions, const PtxOperand *operand) {
    if (operand->kind != PTX_OPERAND_REG) return false;
    const PtxInstruction *definition = definitions[operand->index];
    if (!definition || definition->operand_count != 2) return false;
    const PtxOperand *source = &definition->operands[1];
    if (decode(definition)->opcode == OPCODE_CVTA && source->kind == PTX_OPERAND_REG) {
        definition = definitions[source->index];
        if (!definition || definition->operand_count != 2) return false;
        source = &definition->operands[1];
    }
    return decode(definition)->opcode == OPCODE_MOV && source->kind == PTX_OPERAND_VARIABLE &&
           !source->value && starts_with(source->variable->name, "__local_depot");
}

static bool points_at_array(const PtxInstruction *const *definitions,
                            const PtxInstruction *instruction) {
    return decode(instruction)->opcode == OPCODE_ADD && instruction->operand_count == 3 &&
           instruction->operands[2].kind == PTX_OPERAND_INT &&
           is_depot_base(definitions, &instruction->operands[1]);
}

const u32 *find_depot_arrays(const PtxBody *body, const PtxInstruction *const *definitions,
                             u32 depot_bytes, Arena *arena) {
    u32 *size_at = ARENA_NEW(arena, u32, depot_bytes + 1);
    u32 *sizes = ARENA_NEW(arena, u32, body->instruction_count + 1);
    for (u32 i = 0; i < body->instruction_count; i++) {
        const PtxInstruction *instruction = &body->instructions[i];
        if (points_at_array(definitions, instruction)) {
            if (instruction->operands[2].value >= depot_bytes) return NULL;
            sizes[i] = size_at[instruction->operands[2].value] = 1;
            continue;
        }
        if (!instruction->operand_count || is_depot_base(definitions, instruction->operands))
            continue;
        // Any other use of the base may be an array that we would not see.
        for (u32 j = 1; j < instruction->operand_count; j++)
            if (is_depot_base(definitions, &instruction->operands[j])) return NULL;
    }
    for (u32 start = depot_bytes, end = depot_bytes; start-- > 0;) {
        if (!size_at[start]) continue;
        size_at[start] = end - start;
        end = start;
    }
    for (u32 i = 0; i < body->instruction_count; i++)
        if (sizes[i]) sizes[i] = size_at[body->instructions[i].operands[2].value];
    return sizes;
}
