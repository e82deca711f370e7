// Lowers integer arithmetic, with its carry chains (PTX ISA 9.7.1 and 9.7.2).
#include "code/ir/lower_arith.h"

enum { SUBTRACTS = 1, TAKES_CARRY = 2, ACCUMULATES = 4 };
typedef enum Half { HALF_LOW, HALF_HIGH, HALF_BOTH } Half;

static Op by_type(PtxType type, Op u32_op, Op s32_op, Op u64_op, Op s64_op) {
    if (type_is_wide(type)) return ptx_type_is_signed(type) ? s64_op : u64_op;
    return ptx_type_is_signed(type) ? s32_op : u32_op;
}

static Number add(Lower *lower, Number d, Number a, Number b) {
    return ARITH(lower, d.wide ? OP_ADD_64 : OP_ADD_32, 0, d, a, b);
}

static Number subtract(Lower *lower, Number d, Number a, Number b) {
    return ARITH(lower, d.wide ? OP_SUB_64 : OP_SUB_32, 0, d, a, b);
}

// The exponent if the number is a positive power of two, else -1.
static int power_of_two(const Lower *lower, Number number) {
    u64 value;
    if (!arith_is_constant(lower, number, &value) || __builtin_popcountll(value) != 1) return -1;
    int exponent = __builtin_ctzll(value);
    return exponent == (number.wide ? 63 : 31) ? -1 : exponent;
}

// As in the hardware, a subtraction adds the complement, so the flag is set when nothing is
// borrowed. Code that mixes additions and subtractions in one chain sees this.
static void add_carrying(Lower *lower, Number d, Number a, Number b, u32 variant, bool sets_carry) {
    Operand carry = variant & TAKES_CARRY ? lower_carry(lower)
                                          : lower_constant(lower, variant & SUBTRACTS ? 1 : 0);
    u32 complement = variant & SUBTRACTS ? UINT32_MAX : 0;
    Operand out = sets_carry ? lower_carry(lower) : lower_temporary(lower);
    Operand middle = d.wide ? lower_temporary(lower) : out;
    EMIT(lower, OP_ADD_CARRY, 2, d.lo, middle, a.lo, b.lo, carry)->mode = complement;
    if (d.wide) EMIT(lower, OP_ADD_CARRY, 2, d.hi, out, a.hi, b.hi, middle)->mode = complement;
}

static bool takes_saturation(Lower *lower, PtxType type) {
    return type == PTX_S32 && lower_take(lower, "sat");
}

static void lower_add(Lower *lower, PtxType type, u32 variant) {
    Number a = arith_source(lower, 1, type), b = arith_source(lower, 2, type);
    Number d = arith_start(lower, type);
    bool sets_carry = ptx_type_bits(type) > 16 && lower_take(lower, "cc");
    if (sets_carry || variant & TAKES_CARRY)
        add_carrying(lower, d, a, b, variant, sets_carry);
    else if (takes_saturation(lower, type))
        ARITH(lower, variant & SUBTRACTS ? OP_SUB_SATURATED : OP_ADD_SATURATED, 0, d, a, b);
    else
        (variant & SUBTRACTS ? subtract : add)(lower, d, a, b);
    arith_finish(lower, d, type);
}

// A factor that is a power of two becomes a shift, which is faster and moves definedness exactly:
// compilers pack bytes that way.
static Number multiply(Lower *lower, Number d, Number a, Number b, PtxType type, Half half) {
    bool is_signed = ptx_type_is_signed(type);
    int shift = power_of_two(lower, b);
    if (half == HALF_HIGH && ptx_type_bits(type) == 16)
        return ARITH(lower, OP_SHR_U32_BY, 16, d, ARITH_WORD(lower, OP_MUL_32, 0, a, b));
    if (half == HALF_HIGH) {
        Op op = by_type(type, OP_MUL_HIGH_U32, OP_MUL_HIGH_S32, OP_MUL_HIGH_U64, OP_MUL_HIGH_S64);
        return ARITH(lower, op, 0, d, a, b);
    }
    if (d.wide && !a.wide && shift > 0)
        return ARITH(lower, is_signed ? OP_SHL_WIDE_S32_BY : OP_SHL_WIDE_U32_BY, (u32)shift, d, a);
    if (d.wide && !a.wide)
        return ARITH(lower, is_signed ? OP_MUL_WIDE_S32 : OP_MUL_WIDE_U32, 0, d, a, b);
    if (shift >= 0) return arith_shift_left(lower, d, a, (u32)shift);
    return ARITH(lower, d.wide ? OP_MUL_64 : OP_MUL_32, 0, d, a, b);
}

static void multiply_add(Lower *lower, Number d, const Number *abc, PtxType type, Half half,
                         u32 variant) {
    Number a = abc[0], b = abc[1], c = abc[2];
    bool sets_carry = ptx_type_bits(type) > 16 && half != HALF_BOTH && lower_take(lower, "cc");
    bool carries = sets_carry || variant & TAKES_CARRY;
    if (half != HALF_HIGH && !carries) {
        Op op = d.wide == a.wide           ? (d.wide ? OP_MAD_64 : OP_MAD_32)
                : ptx_type_is_signed(type) ? OP_MAD_WIDE_S32
                                           : OP_MAD_WIDE_U32;
        ARITH(lower, op, 0, d, a, b, c);
        return;
    }
    Number product = multiply(lower, arith_temporary(lower, d.wide), a, b, type, half);
    if (carries)
        add_carrying(lower, d, product, c, variant, sets_carry);
    else if (takes_saturation(lower, type))
        ARITH(lower, OP_ADD_SATURATED, 0, d, product, c);
    else
        add(lower, d, product, c);
}

static void lower_multiply(Lower *lower, PtxType type, u32 variant) {
    Half half = lower_take_required(lower, type_is_wide(type) ? "lo hi" : "lo hi wide");
    PtxType result = half != HALF_BOTH ? type : ptx_type_bits(type) == 16 ? PTX_B32 : PTX_B64;
    Number (*read)(Lower *, u32, PtxType) = half == HALF_LOW ? arith_source : arith_extended;
    Number a = read(lower, 1, type), b = read(lower, 2, type), d = arith_start(lower, result);
    if (variant & ACCUMULATES)
        multiply_add(lower, d, (Number[]){a, b, arith_source(lower, 3, result)}, type, half,
                     variant);
    else
        multiply(lower, d, a, b, type, half);
    arith_finish(lower, d, result);
}

static void lower_multiply_24(Lower *lower, PtxType type, u32 variant) {
    bool is_signed = ptx_type_is_signed(type),
         high = lower_take_required(lower, "lo hi") == HALF_HIGH;
    Number a = arith_extend(lower, arith_source(lower, 1, type), 24, is_signed);
    Number b = arith_extend(lower, arith_source(lower, 2, type), 24, is_signed);
    Number d = arith_target(lower, 0, type);
    Number product = variant & ACCUMULATES ? arith_temporary(lower, false) : d;
    if (high) {
        Number whole = multiply(lower, arith_temporary(lower, true), a, b, type, HALF_BOTH);
        ARITH(lower, OP_FUNNEL_RIGHT, 0, product, whole, arith_word(lower, 16));
    } else {
        multiply(lower, product, a, b, type, HALF_LOW);
    }
    if (!(variant & ACCUMULATES)) return;
    Op op = high && takes_saturation(lower, type) ? OP_ADD_SATURATED : OP_ADD_32;
    ARITH(lower, op, 0, d, product, arith_source(lower, 3, type));
}

static void lower_divide(Lower *lower, PtxType type, u32 remainder) {
    Number a = arith_extended(lower, 1, type), b = arith_extended(lower, 2, type);
    Number d = arith_start(lower, type);
    int shift = ptx_type_is_signed(type) ? -1 : power_of_two(lower, b);
    if (shift >= 0 && remainder) {
        Number mask = arith_constant(lower, ((u64)1 << shift) - 1, d.wide);
        ARITH(lower, d.wide ? OP_AND_64 : OP_AND_32, 0, d, a, mask);
    } else if (shift >= 0) {
        arith_shift_right(lower, d, a, (u32)shift, false);
    } else {
        Op op = remainder ? by_type(type, OP_REM_U32, OP_REM_S32, OP_REM_U64, OP_REM_S64)
                          : by_type(type, OP_DIV_U32, OP_DIV_S32, OP_DIV_U64, OP_DIV_S64);
        ARITH(lower, op, 0, d, a, b);
    }
    arith_finish(lower, d, type);
}

static Number extreme(Lower *lower, Number d, Number a, Number b, bool is_signed, bool largest) {
    if (d.wide) {
        Number less = arith_less(lower, a, b, is_signed);
        return arith_select(lower, d, largest ? b : a, largest ? a : b, less);
    }
    static const Op ops[2][2] = {{OP_MIN_U32, OP_MIN_S32}, {OP_MAX_U32, OP_MAX_S32}};
    return ARITH(lower, ops[largest][is_signed], 0, d, a, b);
}

static void lower_extreme(Lower *lower, PtxType type, u32 largest) {
    Number a = arith_extended(lower, 1, type), b = arith_extended(lower, 2, type);
    Number d = arith_start(lower, type);
    if (type == PTX_S32 && lower_take(lower, "relu")) {
        Number plain = extreme(lower, arith_temporary(lower, false), a, b, true, largest);
        ARITH(lower, OP_MAX_S32, 0, d, plain, arith_word(lower, 0));
    } else {
        extreme(lower, d, a, b, ptx_type_is_signed(type), largest);
    }
    arith_finish(lower, d, type);
}

// add, min and max on two 16-bit halves. Unsigned halves also fit the signed operation.
static void lower_halves(Lower *lower, PtxType type, u32 op) {
    Number a = arith_source(lower, 1, type), b = arith_source(lower, 2, type), halves[2];
    bool is_signed = type == PTX_S16X2;
    bool relu = is_signed && op != OP_ADD_32 && lower_take(lower, "relu");
    for (u32 i = 0; i < 2; i++) {
        Number x = arith_unpack(lower, a, i, 16, is_signed);
        Number y = arith_unpack(lower, b, i, 16, is_signed);
        halves[i] = ARITH_WORD(lower, op, 0, x, y);
        if (relu) halves[i] = ARITH_WORD(lower, OP_MAX_S32, 0, halves[i], arith_word(lower, 0));
    }
    arith_pack(lower, arith_target(lower, 0, type), halves[0], halves[1], 16);
}

static void lower_sign(Lower *lower, PtxType type, u32 absolute) {
    Number a = absolute ? arith_extended(lower, 1, type) : arith_source(lower, 1, type);
    Number d = arith_start(lower, type), zero = arith_constant(lower, 0, d.wide);
    if (!absolute)
        subtract(lower, d, zero, a);
    else if (d.wide)
        extreme(lower, d, a, subtract(lower, arith_temporary(lower, true), zero, a), true, true);
    else
        ARITH(lower, OP_ABS_32, 0, d, a);
    arith_finish(lower, d, type);
}

static void lower_sad(Lower *lower, PtxType type, u32 variant) {
    (void)variant;
    Number a = arith_extended(lower, 1, type), b = arith_extended(lower, 2, type);
    Number d = arith_start(lower, type);
    bool is_signed = ptx_type_is_signed(type);
    Number low = extreme(lower, arith_temporary(lower, d.wide), a, b, is_signed, false);
    Number high = extreme(lower, arith_temporary(lower, d.wide), a, b, is_signed, true);
    Number difference = subtract(lower, arith_temporary(lower, d.wide), high, low);
    add(lower, d, difference, arith_source(lower, 3, type));
    arith_finish(lower, d, type);
}

static void lower_dot(Lower *lower, PtxType type, u32 op) {
    u32 mode =
        (type == PTX_S32 ? MODE_SIGNED : 0) | (lower_type(lower, 1) == PTX_S32 ? MODE_SIGNED_B : 0);
    Number a = arith_source(lower, 1, type), b = arith_source(lower, 2, type);
    if (op == OP_DOT_2) b = arith_unpack(lower, b, lower_take_required(lower, "lo hi"), 16, false);
    ARITH(lower, op, mode, arith_target(lower, 0, type), a, b, arith_source(lower, 3, type));
}

#define WORDS (TYPE_BIT(U32) | TYPE_BIT(S32))
#define CARRYING (WORDS | TYPE_BIT(U64) | TYPE_BIT(S64))
#define HALVES (TYPE_BIT(U16X2) | TYPE_BIT(S16X2))

const ArithForm arith_integer_forms[] = {
    {OPCODE_ADD, TYPES_INTEGER, 1, 3, lower_add, 0},
    {OPCODE_SUB, TYPES_INTEGER, 1, 3, lower_add, SUBTRACTS},
    {OPCODE_MUL, TYPES_INTEGER, 1, 3, lower_multiply, 0},
    {OPCODE_MAD, TYPES_INTEGER, 1, 4, lower_multiply, ACCUMULATES},
    {OPCODE_DIV, TYPES_INTEGER, 1, 3, lower_divide, false},
    {OPCODE_REM, TYPES_INTEGER, 1, 3, lower_divide, true},
    {OPCODE_MIN, TYPES_INTEGER, 1, 3, lower_extreme, false},
    {OPCODE_MAX, TYPES_INTEGER, 1, 3, lower_extreme, true},
    {OPCODE_NEG, TYPES_SIGNED, 1, 2, lower_sign, false},
    {OPCODE_ABS, TYPES_SIGNED, 1, 2, lower_sign, true},
    {OPCODE_ADDC, CARRYING, 1, 3, lower_add, TAKES_CARRY},
    {OPCODE_SUBC, CARRYING, 1, 3, lower_add, TAKES_CARRY | SUBTRACTS},
    {OPCODE_MADC, CARRYING, 1, 4, lower_multiply, TAKES_CARRY | ACCUMULATES},
    {OPCODE_MUL24, WORDS, 1, 3, lower_multiply_24, 0},
    {OPCODE_MAD24, WORDS, 1, 4, lower_multiply_24, ACCUMULATES},
    {OPCODE_SAD, TYPES_INTEGER, 1, 4, lower_sad, 0},
    {OPCODE_DP4A, WORDS, 2, 4, lower_dot, OP_DOT_4},
    {OPCODE_DP2A, WORDS, 2, 4, lower_dot, OP_DOT_2},
    {OPCODE_ADD, HALVES, 1, 3, lower_halves, OP_ADD_32},
    {OPCODE_MIN, HALVES, 1, 3, lower_halves, OP_MIN_S32},
    {OPCODE_MAX, HALVES, 1, 3, lower_halves, OP_MAX_S32},
    {0},
};
