// Lowers logic, shifts and the instructions that count, find or move bits.
#include "code/ir/lower_arith.h"

typedef enum Logic { LOGIC_AND, LOGIC_OR, LOGIC_XOR } Logic;

static Number logic(Lower *lower, Logic kind, Number d, Number a, Number b) {
    static const Op ops[][3] = {{OP_AND_32, OP_AND_64, OP_AND_PREDICATE},
                                {OP_OR_32, OP_OR_64, OP_OR_PREDICATE},
                                {OP_XOR_32, OP_XOR_64, OP_XOR_PREDICATE}};
    return ARITH(lower, ops[kind][operand_is_predicate(d.lo) ? 2 : d.wide], 0, d, a, b);
}

static void lower_logic(Lower *lower, PtxType type, u32 kind) {
    Number a = arith_source(lower, 1, type), b = arith_source(lower, 2, type);
    logic(lower, kind, arith_target(lower, 0, type), a, b);
}

static void lower_not(Lower *lower, PtxType type, u32 variant) {
    (void)variant;
    Number a = arith_source(lower, 1, type), d = arith_target(lower, 0, type);
    if (type == PTX_PRED) {
        ARITH(lower, OP_PREDICATE_NOT, 0, d, a);
        return;
    }
    u64 ones = UINT64_MAX >> (64 - ptx_type_bits(type));
    logic(lower, LOGIC_XOR, d, a, arith_constant(lower, ones, d.wide));
}

// The function of `count` inputs that has this truth table. It is built from and, or and xor, so
// that an input which a mask hides does not make the result undefined.
// NOLINTNEXTLINE(misc-no-recursion): three deep
static Number truth_table(Lower *lower, u32 table, const Number *inputs, u32 count) {
    if (count == 0) return arith_word(lower, table ? UINT32_MAX : 0);
    u32 rows = 1U << (count - 1), all = (1U << rows) - 1;
    u32 if_clear = table & all, if_set = table >> rows;
    if (if_clear == if_set) return truth_table(lower, if_set, inputs + 1, count - 1);
    if (if_set == (if_clear ^ all)) {
        if (if_clear == 0) return inputs[0];
        Number rest = truth_table(lower, if_clear, inputs + 1, count - 1);
        return ARITH_WORD(lower, OP_XOR_32, 0, inputs[0], rest);
    }
    Number sides[2];
    for (u32 set = 0; set < 2; set++) {
        u32 own = set ? if_set : if_clear, other = set ? if_clear : if_set;
        sides[set] = truth_table(lower, own, inputs + 1, count - 1);
        if (!(own & ~other)) continue; // it implies the other side, so it needs no gate
        Number gate =
            set ? inputs[0] : ARITH_WORD(lower, OP_XOR_32, 0, inputs[0], arith_word(lower, ~0U));
        sides[set] = own == all ? gate : ARITH_WORD(lower, OP_AND_32, 0, gate, sides[set]);
    }
    return if_clear ? ARITH_WORD(lower, OP_OR_32, 0, sides[0], sides[1]) : sides[1];
}

static void lower_lop3(Lower *lower, PtxType type, u32 with_predicate) {
    Number inputs[3];
    for (u32 i = 0; i < 3; i++) inputs[i] = arith_source(lower, i + 1, type);
    const PtxOperand *table = lower_operand(lower, 4), *target = lower_operand(lower, 0);
    if (table->kind != PTX_OPERAND_INT) lower_refuse(lower);
    Number result = truth_table(lower, (u8)table->value, inputs, 3);
    if (with_predicate) {
        int kind = lower_take_one(lower, "and or");
        if (kind < 0 || target->kind != PTX_OPERAND_PAIR) {
            lower_refuse(lower);
            return;
        }
        Number any = ARITH(lower, OP_EQUAL_32, MODE_INVERT, arith_predicate(lower), result,
                           arith_word(lower, 0));
        Number other = arith_source(lower, 5, PTX_PRED);
        logic(lower, (Logic)kind, number_word(lower_target(lower, &target->items[1], PTX_PRED).lo),
              any, other);
        target = &target->items[0];
    }
    arith_move(lower, number_word(lower_target(lower, target, type).lo), result);
}

Number arith_shift_left(Lower *lower, Number d, Number a, u32 count) {
    if (count == 0) return arith_move(lower, d, a);
    if (count < 32) return ARITH(lower, d.wide ? OP_SHL_64_BY : OP_SHL_32_BY, count, d, a);
    if (!d.wide || count >= 64) return arith_move(lower, d, arith_constant(lower, 0, d.wide));
    Number high = count == 32 ? a : ARITH_WORD(lower, OP_SHL_32_BY, count - 32, number_low(a));
    return arith_move(lower, d, number_pair(arith_word(lower, 0), high));
}

Number arith_shift_right(Lower *lower, Number d, Number a, u32 count, bool is_signed) {
    Op narrow = is_signed ? OP_SHR_S32_BY : OP_SHR_U32_BY;
    u32 width = d.wide ? 64 : 32;
    if (count >= width && !is_signed) return arith_move(lower, d, arith_constant(lower, 0, d.wide));
    count = MIN(count, width - 1);
    if (count == 0) return arith_move(lower, d, a);
    if (!d.wide) return ARITH(lower, narrow, count, d, a);
    if (count < 32) return ARITH(lower, is_signed ? OP_SHR_S64_BY : OP_SHR_U64_BY, count, d, a);
    Number high = number_high(a);
    Number low = count == 32 ? high : ARITH_WORD(lower, narrow, count - 32, high);
    Number fill = is_signed ? ARITH_WORD(lower, narrow, 31, high) : arith_word(lower, 0);
    return arith_move(lower, d, number_pair(low, fill));
}

static void lower_shift(Lower *lower, PtxType type, u32 left) {
    Number a = arith_extended(lower, 1, type), count = arith_source(lower, 2, PTX_U32);
    bool is_signed = ptx_type_is_signed(type), spills = left || is_signed;
    Number d = spills ? arith_start(lower, type) : arith_target(lower, 0, type);
    u64 constant;
    if (!arith_is_constant(lower, count, &constant)) {
        static const Op ops[][2] = {
            {OP_SHR_U32, OP_SHR_U64}, {OP_SHR_S32, OP_SHR_S64}, {OP_SHL_32, OP_SHL_64}};
        ARITH(lower, ops[left ? 2 : is_signed][d.wide], 0, d, a, count);
    } else if (left) {
        arith_shift_left(lower, d, a, (u32)constant);
    } else {
        arith_shift_right(lower, d, a, (u32)constant, is_signed);
    }
    if (spills) arith_finish(lower, d, type);
}

// Emits an operation on the instruction's operands as they are. The first `typed` sources have the
// instruction's type, and the rest are counts.
static void emit_plain(Lower *lower, Op op, u32 mode, PtxType type, u32 typed) {
    Number numbers[5];
    u32 count = lower_instruction(lower)->operand_count;
    for (u32 i = 1; i < count; i++)
        numbers[i] = arith_source(lower, i, i <= typed ? type : PTX_U32);
    numbers[0] = arith_target(lower, 0, type);
    arith_emit(lower, op, mode, numbers, count);
}

static u32 sign_mode(PtxType type) { return ptx_type_is_signed(type) ? MODE_SIGNED : 0; }

static u32 take_clamp(Lower *lower) {
    return lower_take_required(lower, "wrap clamp") ? MODE_CLAMP : 0;
}

static void lower_funnel(Lower *lower, PtxType type, u32 variant) {
    (void)variant;
    u32 direction = lower_take_required(lower, "l r");
    emit_plain(lower, direction ? OP_FUNNEL_RIGHT : OP_FUNNEL_LEFT, take_clamp(lower), type, 2);
}

static void lower_clamped(Lower *lower, PtxType type, u32 op) {
    emit_plain(lower, op, take_clamp(lower) | sign_mode(type), type, 1);
}

static void lower_plain(Lower *lower, PtxType type, u32 op) { emit_plain(lower, op, 0, type, 2); }

static void lower_extract(Lower *lower, PtxType type, u32 variant) {
    (void)variant;
    emit_plain(lower, type_is_wide(type) ? OP_EXTRACT_64 : OP_EXTRACT_32, sign_mode(type), type, 1);
}

static void lower_permute(Lower *lower, PtxType type, u32 variant) {
    (void)variant;
    // The selectors that each named mode uses when the low two bits of c are 3, 2, 1 and 0.
    static const u64 selectors[] = {0x6543543243213210, 0x0123701267015670, 0x3333222211110000,
                                    0x3333322232113210, 0x3210221011100000, 0x3232101032321010};
    int named = lower_take_one(lower, "f4e b4e rc8 ecl ecr rc16");
    Number a = arith_source(lower, 1, type), b = arith_source(lower, 2, type);
    Number c = arith_source(lower, 3, type);
    if (named >= 0) {
        Number shift = ARITH_WORD(lower, OP_SHL_32_BY, 4, arith_extend(lower, c, 2, false));
        c = number_low(ARITH(lower, OP_SHR_U64, 0, arith_temporary(lower, true),
                             arith_constant(lower, selectors[named], true), shift));
    }
    ARITH(lower, OP_PERMUTE, 0, arith_target(lower, 0, type), a, b, c);
}

static void lower_reverse(Lower *lower, PtxType type, u32 variant) {
    (void)variant;
    Number a = arith_source(lower, 1, type), d = arith_target(lower, 0, type);
    if (!d.wide) {
        ARITH(lower, OP_REVERSE, 0, d, a);
        return;
    }
    Number low = ARITH_WORD(lower, OP_REVERSE, 0, number_high(a));
    arith_move(lower, d, number_pair(low, ARITH_WORD(lower, OP_REVERSE, 0, number_low(a))));
}

static void lower_count_ones(Lower *lower, PtxType type, u32 variant) {
    (void)variant;
    Number a = arith_source(lower, 1, type), d = arith_target(lower, 0, PTX_U32);
    if (!a.wide) {
        ARITH(lower, OP_COUNT_ONES, 0, d, a);
        return;
    }
    Number low = ARITH_WORD(lower, OP_COUNT_ONES, 0, number_low(a));
    ARITH(lower, OP_ADD_32, 0, d, low, ARITH_WORD(lower, OP_COUNT_ONES, 0, number_high(a)));
}

static Number leading_zeros(Lower *lower, Number d, Number a) {
    return ARITH(lower, a.wide ? OP_LEADING_ZEROS_64 : OP_LEADING_ZEROS_32, 0, d, a);
}

static void lower_leading_zeros(Lower *lower, PtxType type, u32 variant) {
    (void)variant;
    Number a = arith_source(lower, 1, type);
    leading_zeros(lower, arith_target(lower, 0, PTX_U32), a);
}

static void lower_find(Lower *lower, PtxType type, u32 variant) {
    (void)variant;
    Number a = arith_source(lower, 1, type), d = arith_target(lower, 0, PTX_U32);
    u32 bits = ptx_type_bits(type);
    if (ptx_type_is_signed(type)) {
        Number sign = arith_shift_right(lower, arith_temporary(lower, a.wide), a, bits - 1, true);
        a = logic(lower, LOGIC_XOR, arith_temporary(lower, a.wide), a, sign);
    }
    Number zeros = leading_zeros(lower, arith_temporary(lower, false), a);
    if (lower_take(lower, "shiftamt")) {
        Number any = arith_less(lower, zeros, arith_word(lower, bits), false);
        arith_select(lower, d, zeros, arith_word(lower, UINT32_MAX), any);
    } else {
        ARITH(lower, OP_SUB_32, 0, d, arith_word(lower, bits - 1), zeros);
    }
}

#define LOGICAL (TYPES_BITS | TYPE_BIT(PRED))
#define WHOLE (TYPE_BIT(B32) | TYPE_BIT(B64))
#define NUMERIC (TYPE_BIT(U32) | TYPE_BIT(S32) | TYPE_BIT(U64) | TYPE_BIT(S64))

const ArithForm arith_bit_forms[] = {
    {OPCODE_SHL, TYPES_BITS, 1, 3, lower_shift, true},
    {OPCODE_SHR, TYPES_BITS | TYPES_INTEGER, 1, 3, lower_shift, false},
    {OPCODE_AND, LOGICAL, 1, 3, lower_logic, LOGIC_AND},
    {OPCODE_OR, LOGICAL, 1, 3, lower_logic, LOGIC_OR},
    {OPCODE_XOR, LOGICAL, 1, 3, lower_logic, LOGIC_XOR},
    {OPCODE_NOT, LOGICAL, 1, 2, lower_not, 0},
    {OPCODE_LOP3, TYPE_BIT(B32), 1, 5, lower_lop3, false},
    {OPCODE_LOP3, TYPE_BIT(B32), 1, 6, lower_lop3, true},
    {OPCODE_SHF, TYPE_BIT(B32), 1, 4, lower_funnel, 0},
    {OPCODE_PRMT, TYPE_BIT(B32), 1, 4, lower_permute, 0},
    {OPCODE_BFE, NUMERIC, 1, 4, lower_extract, 0},
    {OPCODE_BFI, TYPE_BIT(B32), 1, 5, lower_plain, OP_INSERT_32},
    {OPCODE_BFI, TYPE_BIT(B64), 1, 5, lower_plain, OP_INSERT_64},
    {OPCODE_BMSK, TYPE_BIT(B32), 1, 3, lower_clamped, OP_BIT_MASK},
    {OPCODE_SZEXT, TYPE_BIT(U32) | TYPE_BIT(S32), 1, 3, lower_clamped, OP_EXTEND},
    {OPCODE_BREV, WHOLE, 1, 2, lower_reverse, 0},
    {OPCODE_POPC, WHOLE, 1, 2, lower_count_ones, 0},
    {OPCODE_CLZ, WHOLE, 1, 2, lower_leading_zeros, 0},
    {OPCODE_BFIND, NUMERIC, 1, 2, lower_find, 0},
    {0},
};
