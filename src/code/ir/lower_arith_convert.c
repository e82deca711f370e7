// Lowers cvt. Its registers may be wider than its types: a source is cut to size, and an integer
// result is extended by its sign.
#include "code/ir/lower_arith.h"

#define INTEGERS (TYPES_INTEGER | TYPE_BIT(U8) | TYPE_BIT(S8))
#define SCALARS (INTEGERS | TYPES_FLOAT | TYPE_BIT(F16) | TYPE_BIT(BF16))
#define HALF_PAIRS (TYPE_BIT(F16X2) | TYPE_BIT(BF16X2))
#define PAIRS                                                                                      \
    (HALF_PAIRS | TYPE_BIT(E4M3X2) | TYPE_BIT(E5M2X2) | TYPE_BIT(E3M2X2) | TYPE_BIT(E2M3X2) |      \
     TYPE_BIT(E2M1X2) | TYPE_BIT(UE8M0X2))
#define FOURS                                                                                      \
    (TYPE_BIT(E4M3X4) | TYPE_BIT(E5M2X4) | TYPE_BIT(E3M2X4) | TYPE_BIT(E2M3X4) | TYPE_BIT(E2M1X4))
#define WORDS (TYPE_BIT(U32) | TYPE_BIT(S32))
#define LONGS (TYPE_BIT(U64) | TYPE_BIT(S64))
#define SHORTS (TYPE_BIT(U8) | TYPE_BIT(S8) | TYPE_BIT(U16) | TYPE_BIT(S16))

static Op conversion_op(PtxType to, PtxType from, u32 mode) {
    enum { WHOLE = MODE_INTEGRAL | MODE_ROUNDING | MODE_FTZ | MODE_SATURATE };
    static const struct {
        u64 from, to;
        u32 modes; // those that the operation's vector handler knows
        Op op;
    } special[] = {
        {TYPE_BIT(S32) | SHORTS, TYPE_BIT(F32), MODE_FTZ, OP_S32_TO_F32},
        {TYPE_BIT(U32), TYPE_BIT(F32), MODE_FTZ, OP_U32_TO_F32},
        {TYPE_BIT(S32) | SHORTS, TYPE_BIT(F64), MODE_ROUNDING, OP_S32_TO_F64},
        {TYPE_BIT(U32), TYPE_BIT(F64), MODE_ROUNDING, OP_U32_TO_F64},
        {LONGS, TYPE_BIT(F32), MODE_FTZ, OP_I64_TO_F32},
        {LONGS, TYPE_BIT(F64), 0, OP_I64_TO_F64},
        {TYPE_BIT(F32), WORDS, WHOLE, OP_F32_TO_I32},
        {TYPE_BIT(F64), WORDS, WHOLE, OP_F64_TO_I32},
        {TYPE_BIT(F64), LONGS, WHOLE, OP_F64_TO_I64},
        {TYPE_BIT(F32), TYPE_BIT(F32), WHOLE, OP_F32_TO_F32},
        {TYPE_BIT(F64), TYPE_BIT(F64), MODE_INTEGRAL | MODE_ROUNDING, OP_F64_TO_F64},
        {TYPE_BIT(F32), TYPE_BIT(F64), MODE_FTZ, OP_F32_TO_F64},
        {TYPE_BIT(F64), TYPE_BIT(F32), MODE_FTZ, OP_F64_TO_F32},
        {TYPE_BIT(F16), TYPE_BIT(F32), MODE_FTZ, OP_F16_TO_F32},
        {TYPE_BIT(F32), TYPE_BIT(F16), 0, OP_F32_TO_F16},
        {TYPE_BIT(F32), TYPE_BIT(BF16), 0, OP_F32_TO_BF16},
    };
    for (u32 i = 0; i < COUNT_OF(special); i++)
        if (type_in(from, special[i].from) && type_in(to, special[i].to) &&
            !(mode & ~special[i].modes))
            return special[i].op;
    return OP_CONVERT;
}

Number arith_convert(Lower *lower, Number d, Number a, PtxType to, PtxType from, u32 mode) {
    if (from == to && mode == 0) return arith_move(lower, d, a);
    if (from == PTX_BF16 && to == PTX_F32 && mode == 0) return ARITH(lower, OP_SHL_32_BY, 16, d, a);
    return ARITH(lower, conversion_op(to, from, mode), mode | mode_converting(to, from), d, a);
}

static u32 take_mode(Lower *lower) {
    int rounding = lower_take_one(lower, "rn rz rm rp rna");
    int integral = rounding < 0 ? lower_take_one(lower, "rni rzi rmi rpi") : -1;
    return (integral >= 0 ? MODE_INTEGRAL | (u32)integral : (u32)MAX(rounding, 0)) |
           arith_flag(lower, "ftz", MODE_FTZ) | arith_flag(lower, "sat", MODE_SATURATE) |
           arith_flag(lower, "relu", MODE_RELU) | arith_flag(lower, "satfinite", MODE_FINITE);
}

// A narrow source, extended to a word.
static Number read_source(Lower *lower, PtxType type) {
    Number a = arith_source(lower, 1, type);
    u32 bits = ptx_type_bits(type);
    bool is_signed = ptx_type_is_signed(type);
    if (!is_signed && lower_register_bits(lower, lower_operand(lower, 1)) == bits) return a;
    return arith_extend(lower, a, bits, is_signed);
}

static Number widened(Lower *lower, Number a, bool is_signed) {
    if (a.wide) return a;
    return number_pair(a,
                       is_signed ? ARITH_WORD(lower, OP_SHR_S32_BY, 31, a) : arith_word(lower, 0));
}

// Writes a result that is already extended to a word into a register of any width.
static void write_result(Lower *lower, Number result, PtxType type) {
    u32 bits = lower_register_bits(lower, lower_operand(lower, 0));
    bool is_signed = ptx_type_is_signed(type);
    if (bits == 64) {
        result = widened(lower, result, is_signed);
        type = PTX_B64;
    } else if (bits && is_signed && !result.wide) {
        result = arith_extend(lower, result, bits, false);
    }
    arith_move(lower, arith_target(lower, 0, type), result);
}

static Number convert_integer(Lower *lower, Number a, PtxType to, PtxType from) {
    if (type_is_wide(to)) return widened(lower, a, ptx_type_is_signed(from));
    u32 bits = ptx_type_bits(to);
    bool fits = !ptx_type_is_signed(from) && ptx_type_bits(from) + ptx_type_is_signed(to) <= bits;
    return fits ? a : arith_extend(lower, number_low(a), bits, ptx_type_is_signed(to));
}

static void lower_scalar(Lower *lower, PtxType to, u32 variant) {
    (void)variant;
    PtxType from = lower_type(lower, 1);
    if (!type_in(from, SCALARS)) lower_refuse(lower);
    u32 mode = take_mode(lower), bits = ptx_type_bits(to);
    Number a = read_source(lower, from);
    if (type_in(to, INTEGERS) && type_in(from, INTEGERS) && !(mode & MODE_SATURATE)) {
        write_result(lower, convert_integer(lower, a, to, from), to);
    } else if (lower_register_bits(lower, lower_operand(lower, 0)) == bits &&
               (bits >= 32 || !ptx_type_is_signed(to))) {
        arith_convert(lower, arith_target(lower, 0, to), a, to, from, mode);
    } else {
        Number result = arith_temporary(lower, type_is_wide(to));
        write_result(lower, arith_convert(lower, result, a, to, from, mode), to);
    }
}

// A pair from two f32, of which the first goes high, or from another pair.
static void lower_pair(Lower *lower, PtxType type, u32 from_floats) {
    PtxType source = lower_type(lower, 1), from = ptx_type_element(source),
            to = ptx_type_element(type);
    if (from_floats ? source != PTX_F32 : !type_in(source, PAIRS)) lower_refuse(lower);
    u32 mode = take_mode(lower);
    Number halves[2];
    for (u32 i = 0; i < 2; i++) {
        Number a = from_floats ? arith_source(lower, 2 - i, source)
                               : arith_unpack(lower, arith_source(lower, 1, source), i,
                                              MIN(ptx_type_bits(from), 16), false);
        halves[i] = arith_convert(lower, arith_temporary(lower, false), a, to, from, mode);
    }
    arith_pack(lower, arith_target(lower, 0, type), halves[0], halves[1], ptx_type_bits(to));
}

// An element's random bits, as a fraction of 16 bits. Element 0 is the lowest. Where two elements
// share 16 bits, the manual's text does not say how: one of them gets those reversed.
static Number random_fraction(Lower *lower, Number bits, PtxType type, u32 element) {
    if (type_in(type, HALF_PAIRS)) {
        Number half = arith_unpack(lower, bits, element, 16, false);
        if (type == PTX_BF16X2) return half;
        return ARITH_WORD(lower, OP_SHL_32_BY, 3, arith_extend(lower, half, 13, false));
    }
    static const u16 bytes_of_fp4[] = {0x4404, 0x4424, 0x4414, 0x4434};
    if (type == PTX_E2M1X4)
        return ARITH_WORD(lower, OP_PERMUTE, 0, bits, arith_word(lower, 0),
                          arith_word(lower, bytes_of_fp4[element]));
    if (element % 2) return arith_unpack(lower, bits, element / 2, 16, false);
    return arith_unpack(lower, ARITH_WORD(lower, OP_REVERSE, 0, bits), 1 - element / 2, 16, false);
}

// cvt.rs, of two f32 or of a vector of four. The first goes high.
static void lower_stochastic(Lower *lower, PtxType type, u32 count) {
    const PtxOperand *sources = lower_operand(lower, 1);
    if (count == 4 && (sources->kind != PTX_OPERAND_VECTOR || sources->count != 4)) {
        lower_refuse(lower);
        return;
    }
    if (!lower_take(lower, "rs") || lower_type(lower, 1) != PTX_F32) lower_refuse(lower);
    PtxType to = ptx_type_element(type);
    u32 mode = take_mode(lower) | mode_converting(to, PTX_F32);
    Number bits = arith_source(lower, count == 4 ? 2 : 3, PTX_B32), packed = arith_word(lower, 0);
    for (u32 i = 0; i < count; i++) {
        const PtxOperand *source = count == 4 ? &sources->items[i] : sources + i;
        Number element = ARITH_WORD(lower, OP_ROUND_RANDOMLY, mode,
                                    number_word(lower_source(lower, source, PTX_F32).lo),
                                    random_fraction(lower, bits, type, count - 1 - i));
        packed = ARITH_WORD(lower, OP_OR_32, 0, element,
                            ARITH_WORD(lower, OP_SHL_32_BY, ptx_type_bits(to), packed));
    }
    arith_move(lower, arith_target(lower, 0, type), packed);
}

// cvt.pack: two saturated integers, below what remains of c.
static void lower_pack(Lower *lower, PtxType type, u32 with_rest) {
    if (!lower_take(lower, "sat") || lower_type(lower, 1) != PTX_S32) lower_refuse(lower);
    u32 bits = ptx_type_bits(type);
    bool is_signed = ptx_type_is_signed(type);
    u32 largest = (1U << (bits - is_signed)) - 1, least = is_signed ? ~largest : 0;
    Number packed = with_rest ? arith_source(lower, 3, PTX_B32) : arith_word(lower, 0);
    for (u32 i = 1; i <= 2; i++) {
        Number a = arith_source(lower, i, PTX_S32);
        a = ARITH_WORD(lower, OP_MIN_S32, 0, a, arith_word(lower, largest));
        a = ARITH_WORD(lower, OP_MAX_S32, 0, a, arith_word(lower, least));
        a = ARITH_WORD(lower, OP_SHL_32_BY, 32 - bits, a);
        packed = ARITH_WORD(lower, OP_FUNNEL_LEFT, 0, a, packed, arith_word(lower, bits));
    }
    arith_move(lower, arith_target(lower, 0, PTX_B32), packed);
}

#define PACKABLE                                                                                   \
    (TYPE_BIT(U8) | TYPE_BIT(S8) | TYPE_BIT(U4) | TYPE_BIT(S4) | TYPE_BIT(U2) | TYPE_BIT(S2))

const ArithForm arith_convert_forms[] = {
    {OPCODE_CVT, SCALARS | TYPE_BIT(TF32), 2, 2, lower_scalar, 0},
    {OPCODE_CVT, HALF_PAIRS, 2, 4, lower_stochastic, 2},
    {OPCODE_CVT, FOURS, 2, 3, lower_stochastic, 4},
    {OPCODE_CVT, PAIRS, 2, 3, lower_pair, true},
    {OPCODE_CVT, PAIRS, 2, 2, lower_pair, false},
    {OPCODE_CVT_PACK, TYPE_BIT(U16) | TYPE_BIT(S16), 2, 3, lower_pack, false},
    {OPCODE_CVT_PACK, PACKABLE, 3, 4, lower_pack, true},
    {0},
};
