// Finds which bytes of each register can have any effect. A compiler loads a struct's padding with
// its members and cuts it off afterwards, and CUB shuffles padding that nothing then reads.
#include "engine/gpu/instrument/builder.h"

#include <string.h>

static u32 bytes_of(const Builder *builder, const PtxOperand *reg) {
    return (u32)divide_up(register_bits(builder, reg), 8);
}

static void want(Builder *builder, const PtxOperand *operand, u32 bytes, bool *changed) {
    if (operand->kind != PTX_OPERAND_REG) return;
    Register *reg = register_of(builder, operand);
    if (operand->name || operand->negated) bytes = bytes ? UINT32_MAX : 0;
    bytes &= low_bits(bytes_of(builder, operand));
    *changed |= (bytes & ~reg->wanted) != 0;
    reg->wanted |= bytes;
}

static void want_whole(Builder *builder, const PtxOperand *operand, void *changed) {
    want(builder, operand, UINT32_MAX, changed);
}

static u32 wanted_of(const Builder *builder, const PtxOperand *operand) {
    return operand->kind == PTX_OPERAND_REG ? register_of(builder, operand)->wanted : 0;
}

static void note_wanted(Builder *builder, const PtxOperand *result, void *any) {
    *(u32 *)any |= wanted_of(builder, result);
}

bool only_computes(const KernelStep *step) {
    return step->kind == STEP_PLAIN && step->assigns && step->decoded.class == CLASS_COMPUTE &&
           !strstr(step->instruction.spelling, ".cc"); // the carry is no register
}

const PtxOperand *shuffled_result(const KernelStep *step) {
    const PtxOperand *result = step->instruction.operands;
    if (step->decoded.opcode != OPCODE_SHFL) return NULL;
    return result->kind == PTX_OPERAND_PAIR ? result->items : result;
}

// Each function here returns false if it has no rule for this form of the instruction.

static bool through_move(Builder *builder, const PtxOperand *operands, bool *changed) {
    const PtxOperand *vector = operands->count ? operands : operands + 1,
                     *whole = operands->count ? operands + 1 : operands;
    if (!vector->count) return want(builder, vector, wanted_of(builder, whole), changed), true;
    if (whole->kind != PTX_OPERAND_REG) return false;
    u32 each = bytes_of(builder, whole) / vector->count;
    for (u32 i = 0; i < vector->count; i++)
        if (vector == operands)
            want(builder, whole, wanted_of(builder, &vector->items[i]) << i * each, changed);
        else
            want(builder, &vector->items[i], wanted_of(builder, whole) >> i * each, changed);
    return true;
}

static bool through_narrowing(Builder *builder, const PtxInstruction *cvt, bool *changed) {
    const PtxOperand *operands = cvt->operands;
    if (cvt->type_count != 2 || cvt->operand_count != 2 || strstr(cvt->spelling, ".sat") ||
        ptx_type_is_float(cvt->types[0]) || ptx_type_is_float(cvt->types[1]))
        return false;
    u32 kept = low_bits(MIN(ptx_type_bits(cvt->types[0]), ptx_type_bits(cvt->types[1])) / 8);
    u32 wanted = wanted_of(builder, operands);
    want(builder, operands + 1, wanted & ~kept ? kept : wanted, changed);
    return true;
}

static bool through_mask(Builder *builder, const PtxOperand *operands, bool *changed) {
    if (operands[2].kind != PTX_OPERAND_INT) return false;
    u32 kept = 0;
    for (u32 i = 0; i < sizeof(u64); i++) kept |= (u32)((u8)(operands[2].value >> 8 * i) != 0) << i;
    want(builder, operands + 1, wanted_of(builder, operands) & kept, changed);
    return true;
}

static bool through_computation(Builder *builder, const KernelStep *step, bool *changed) {
    const PtxInstruction *instruction = &step->instruction;
    const PtxOperand *operands = instruction->operands;
    u32 any = 0, count = instruction->operand_count;
    visit_results(builder, step, note_wanted, &any);
    if (!any) return true;
    switch (step->decoded.opcode) {
    case OPCODE_MOV: return count == 2 && through_move(builder, operands, changed);
    case OPCODE_CVT: return through_narrowing(builder, instruction, changed);
    case OPCODE_AND: return count == 3 && through_mask(builder, operands, changed);
    case OPCODE_SELP:
        for (u32 i = 1; i < count; i++) want(builder, operands + i, i < 3 ? any : 1, changed);
        return true;
    default: return false;
    }
}

static void pass_back(Builder *builder, const KernelStep *step, bool *changed) {
    const PtxInstruction *instruction = &step->instruction;
    if (instruction->guard) want_whole(builder, instruction->guard, changed);
    if (only_computes(step) && through_computation(builder, step, changed)) return;
    if (!shuffled_result(step)) return visit_sources(builder, step, want_whole, changed);
    for (u32 i = 1; i < instruction->operand_count; i++)
        want(builder, instruction->operands + i,
             i == 1 ? wanted_of(builder, shuffled_result(step)) : UINT32_MAX, changed);
}

void find_wanted_bytes(Builder *builder) {
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = builder->steps.count; i-- > 0;)
            pass_back(builder, &builder->steps.items[i], &changed);
    }
}

u32 wanted_by_element(const Builder *builder, const KernelStep *load, u32 element) {
    u32 each = load->access.size / data_count(load), all = low_bits(each);
    u32 wanted = wanted_of(builder, data_element(load, element));
    return (wanted & ~all ? all : wanted) << element * each; // it may be extended by its sign
}
