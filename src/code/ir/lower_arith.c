// Finds the lowering of an arithmetic instruction, and holds the steps that all of them use.
#include "code/ir/lower_arith.h"

static Number number_of(Value value, PtxType type) {
    return (Number){value.lo, value.hi, type_is_wide(type)};
}

Number arith_source(Lower *lower, u32 index, PtxType type) {
    Number number = number_of(lower_source(lower, lower_operand(lower, index), type), type);
    u64 value;
    if (ptx_type_bits(type) == 16 && arith_is_constant(lower, number, &value))
        return arith_word(lower, (u16)value);
    return number;
}

Number arith_extended(Lower *lower, u32 index, PtxType type) {
    Number number = arith_source(lower, index, type);
    return type == PTX_S16 ? arith_extend(lower, number, 16, true) : number;
}

Number arith_target(Lower *lower, u32 index, PtxType type) {
    return number_of(lower_target(lower, lower_operand(lower, index), type), type);
}

Number arith_word(Lower *lower, u32 value) { return number_word(lower_constant(lower, value)); }

Number arith_constant(Lower *lower, u64 value, bool wide) {
    Number low = arith_word(lower, (u32)value);
    return wide ? number_pair(low, arith_word(lower, (u32)(value >> 32))) : low;
}

bool arith_is_constant(const Lower *lower, Number number, u64 *value) {
    u32 low, high = 0;
    if (!lower_is_constant(lower, number.lo, &low)) return false;
    if (number.wide && !lower_is_constant(lower, number.hi, &high)) return false;
    *value = (u64)high << 32 | low;
    return true;
}

Number arith_temporary(Lower *lower, bool wide) {
    Number low = number_word(lower_temporary(lower));
    return wide ? number_pair(low, number_word(lower_temporary(lower))) : low;
}

Number arith_predicate(Lower *lower) { return number_word(lower_temporary_predicate(lower)); }

u32 arith_flag(Lower *lower, const char *qualifier, u32 flag) {
    return lower_take(lower, qualifier) ? flag : 0;
}

Number arith_emit(Lower *lower, Op op, u32 mode, const Number *numbers, u32 count) {
    Operand args[10];
    u32 words = 0, results = numbers[0].wide ? 2 : 1;
    for (u32 i = 0; i < count; i++) {
        args[words++] = numbers[i].lo;
        if (numbers[i].wide) args[words++] = numbers[i].hi;
    }
    lower_emit(lower, op, results, words - results, args)->mode = mode;
    return numbers[0];
}

Number arith_move(Lower *lower, Number d, Number a) {
    // In a shift by 32 within one register, one word must be read before it is replaced.
    bool high_first = d.wide && a.hi == d.lo;
    if (high_first) EMIT(lower, OP_MOVE, 1, d.hi, a.hi);
    EMIT(lower, OP_MOVE, 1, d.lo, a.lo);
    if (d.wide && !high_first) EMIT(lower, OP_MOVE, 1, d.hi, a.hi);
    return d;
}

Number arith_select(Lower *lower, Number d, Number a, Number b, Number predicate) {
    return ARITH(lower, d.wide ? OP_SELECT_64 : OP_SELECT_32, 0, d, a, b, predicate);
}

Number arith_extend(Lower *lower, Number a, u32 bits, bool is_signed) {
    if (bits >= 32) return a;
    u32 spare = 32 - bits;
    u64 value;
    if (arith_is_constant(lower, a, &value)) {
        u32 top = (u32)value << spare;
        return arith_word(lower, is_signed ? (u32)((i32)top >> spare) : top >> spare);
    }
    if (is_signed) return ARITH_WORD(lower, OP_SIGN_EXTEND_BY, spare, a);
    return ARITH_WORD(lower, OP_AND_32, 0, a, arith_word(lower, UINT32_MAX >> spare));
}

Number arith_unpack(Lower *lower, Number a, u32 element, u32 bits, bool is_signed) {
    if (element == 0) return arith_extend(lower, a, bits, is_signed);
    Number high = ARITH_WORD(lower, is_signed ? OP_SHR_S32_BY : OP_SHR_U32_BY, bits, a);
    return bits == 16 ? high : arith_extend(lower, high, bits, is_signed);
}

void arith_pack(Lower *lower, Number d, Number low, Number high, u32 bits) {
    if (bits == 16)
        ARITH(lower, OP_PERMUTE, 0, d, low, high, arith_word(lower, 0x5410));
    else
        ARITH(lower, OP_OR_32, 0, d, low, ARITH_WORD(lower, OP_SHL_32_BY, bits, high));
}

Number arith_start(Lower *lower, PtxType type) {
    return ptx_type_bits(type) == 16 ? arith_temporary(lower, false) : arith_target(lower, 0, type);
}

void arith_finish(Lower *lower, Number result, PtxType type) {
    if (ptx_type_bits(type) != 16) return;
    ARITH(lower, OP_AND_32, 0, arith_target(lower, 0, type), result, arith_word(lower, 0xffff));
}

static bool form_fits(const ArithForm *form, const PtxInstruction *instruction) {
    return form->type_count == instruction->type_count &&
           form->operand_count == instruction->operand_count &&
           type_in(instruction->types[0], form->types);
}

bool lower_arithmetic(Lower *lower) {
    static const ArithForm *const tables[] = {arith_integer_forms, arith_compare_forms,
                                              arith_bit_forms,     arith_convert_forms,
                                              arith_float_forms,   arith_video_forms};
    const PtxInstruction *instruction = lower_instruction(lower);
    Opcode opcode = lower_decoded(lower)->opcode;
    for (u32 i = 0; i < COUNT_OF(tables); i++) {
        for (const ArithForm *form = tables[i]; form->opcode; form++) {
            if (form->opcode != opcode || !form_fits(form, instruction)) continue;
            form->lower(lower, instruction->types[0], form->variant);
            return true;
        }
    }
    return false;
}
