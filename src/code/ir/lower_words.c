// Between the elements of a scalar or vector operand and the words that hold them side by side.
#include "code/ir/builder.h"

u32 lower_element_count(const PtxOperand *operand) {
    return operand->kind == PTX_OPERAND_VECTOR ? operand->count : 1;
}

static const PtxOperand *element_of(const PtxOperand *operand, u32 index) {
    return operand->kind == PTX_OPERAND_VECTOR ? &operand->items[index] : operand;
}

// Extends a field of a word to the width of its register.
static Operand extract(Lower *lower, Operand word, u32 shift, PtxType type, u32 register_bits) {
    u32 bits = ptx_type_bits(type);
    if (shift) word = lower_unary(lower, OP_SHR_U32_BY, shift, word);
    if (ptx_type_is_signed(type) && register_bits > bits) {
        word = lower_unary(lower, OP_SIGN_EXTEND_BY, 32 - bits, word);
        bits = register_bits;
    } else if (shift + bits == 32) {
        return word;
    }
    if (bits >= 32) return word;
    return lower_operation(lower, OP_AND_32, 0, word, lower_constant(lower, (1U << bits) - 1));
}

void lower_unpack(Lower *lower, const PtxOperand *operand, PtxType type, const Operand *words,
                  u32 first_byte) {
    u32 bits = ptx_type_bits(type);
    for (u32 i = 0; i < lower_element_count(operand); i++) {
        const PtxOperand *element = element_of(operand, i);
        u32 at = first_byte * 8 + i * bits, register_bits = lower_register_bits(lower, element);
        Value target = lower_target(lower, element, type);
        if (bits > 32) {
            for (u32 j = 0; j < bits / 32; j++)
                EMIT(lower, OP_MOVE, 1, target.lo + j * SLOT_BYTES, words[at / 32 + j]);
            continue;
        }
        Operand word = words[at / 32];
        if (bits < 32) word = extract(lower, word, at % 32, type, register_bits);
        if (register_bits > 32) {
            Operand high = ptx_type_is_signed(type) ? lower_unary(lower, OP_SHR_S32_BY, 31, word)
                                                    : lower_constant(lower, 0);
            EMIT(lower, OP_MOVE, 1, target.hi, high);
        }
        EMIT(lower, OP_MOVE, 1, target.lo, word);
    }
}

// Bits above the last element are left as they come.
u32 lower_pack(Lower *lower, const PtxOperand *operand, PtxType type, Operand *words) {
    u32 bits = ptx_type_bits(type), count = lower_element_count(operand);
    for (u32 i = 0; i < count; i++) {
        const PtxOperand *element = element_of(operand, i);
        Value value = lower_source(lower, element, type);
        u32 at = i * bits, byte = at % 32 / 8;
        Operand *word = &words[at / 32];
        if (byte) {
            u32 selector = bits == 16 ? 0x5410 : (0x3210 & ~(15U << byte * 4)) | 4U << byte * 4;
            Operand joined = lower_temporary(lower);
            EMIT(lower, OP_PERMUTE, 1, joined, *word, value.lo, lower_constant(lower, selector));
            *word = joined;
            continue;
        }
        word[0] = value.lo;
        if (bits > 32) word[1] = value.hi;
        if (bits > 64 && element->kind != PTX_OPERAND_REG) lower_refuse(lower);
        for (u32 j = 2; j < bits / 32; j++) word[j] = value.lo + j * SLOT_BYTES;
    }
    return (count * bits + 31) / 32;
}
