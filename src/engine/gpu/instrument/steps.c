// Adds steps and registers to a kernel that is being flattened.
#include "engine/gpu/instrument/builder.h"

PtxOperand register_operand(u32 index) {
    return (PtxOperand){.kind = PTX_OPERAND_REG, .index = index};
}

PtxOperand integer_operand(u64 value) {
    return (PtxOperand){.kind = PTX_OPERAND_INT, .value = value};
}

PtxOperand new_register(Builder *builder, PtxType type) {
    return register_operand((u32)VEC_PUSH(&builder->registers, (Register){.type = type}));
}

const PtxOperand *kept_operand(Builder *builder, PtxOperand operand) {
    return arena_copy(&builder->arena, &operand, sizeof operand);
}

KernelStep *add_step(Builder *builder, StepKind kind, const PtxOperand *guard) {
    VEC_PUSH(&builder->steps,
             (KernelStep){.kind = kind, .instruction = {.guard = guard, .place = builder->place}});
    return &VEC_LAST(&builder->steps);
}

KernelStep *add_plain(Builder *builder, Opcode opcode, const char *spelling,
                      const PtxOperand *guard, u32 count, const PtxOperand *operands) {
    KernelStep *step = add_step(builder, STEP_PLAIN, guard);
    step->decoded = decode_opcode(opcode);
    step->instruction.spelling = spelling;
    step->instruction.operands = arena_copy(&builder->arena, operands, count * sizeof *operands);
    step->instruction.operand_count = (u16)count;
    step->assigns = true;
    return step;
}

PtxOperand compute(Builder *builder, PtxType type, Opcode opcode, const char *spelling,
                   PtxOperand a, PtxOperand b) {
    PtxOperand result = new_register(builder, type);
    add_plain(builder, opcode, spelling, NULL, 3, (PtxOperand[]){result, a, b});
    return result;
}
