// Lowers floating-point arithmetic. The halves of a packed pair are computed apart, so that one
// may be defined while the other is not.
#include "code/ir/fuse.h"
#include "code/ir/lower_arith.h"

typedef enum FloatKind { ADD, SUB, MUL, FMA, SMALLER, LARGER, NEG, ABS } FloatKind;

static u32 take_rounding(Lower *lower) { return lower_take_choice(lower, "rn rz rm rp"); }
static u32 take_ftz(Lower *lower) { return arith_flag(lower, "ftz", MODE_FTZ); }

static u32 take_mode(Lower *lower, PtxType type, FloatKind kind) {
    bool half = type_in(type, TYPES_HALF), bfloat = ptx_type_element(type) == PTX_BF16;
    u32 mode = bfloat ? MODE_BFLOAT : 0;
    if (kind <= FMA) mode |= half ? arith_flag(lower, "rn", ROUND_NEAREST) : take_rounding(lower);
    if (type == PTX_F64) return mode;
    if (!bfloat) mode |= take_ftz(lower);
    if (kind <= FMA && !bfloat) mode |= arith_flag(lower, "sat", MODE_SATURATE);
    if (kind == FMA && half) mode |= arith_flag(lower, "relu", MODE_RELU);
    if (kind == SMALLER || kind == LARGER) {
        mode |= arith_flag(lower, "NaN", MODE_NAN);
        if (lower_take(lower, "xorsign")) mode |= arith_flag(lower, "abs", MODE_XORSIGN);
    }
    return mode;
}

static u32 read_sources(Lower *lower, PtxType type, Number *sources) {
    u32 count = lower_instruction(lower)->operand_count - 1U;
    for (u32 i = 0; i < count; i++) sources[i] = arith_source(lower, i + 1, type);
    return count;
}

static Number negative(Lower *lower, Number a, PtxType type) {
    u32 signs = ptx_type_bits(ptx_type_element(type)) > 16 ? 0x80000000
                : ptx_type_bits(type) == 16                ? 0x8000
                                                           : 0x80008000;
    Number top = a.wide ? number_high(a) : a;
    u64 constant;
    top = arith_is_constant(lower, top, &constant)
              ? arith_word(lower, (u32)constant ^ signs)
              : ARITH_WORD(lower, OP_XOR_32, 0, top, arith_word(lower, signs));
    return a.wide ? number_pair(a, top) : top;
}

static Number factor(Lower *lower, Factors *factors, u32 index, bool wide) {
    for (u32 i = 0; !factors->named && i < 2; i++)
        factors->values[i] = (Value){lower_temporary(lower), lower_temporary(lower)};
    factors->named = true;
    return (Number){factors->values[index].lo, factors->values[index].hi, wide};
}

// A fused multiplication keeps its factors, and each of its additions becomes an FMA of them. The
// optimiser drops the product if none is left to read it. Returns the new number of sources.
static u32 fuse(Lower *lower, PtxType type, u32 *kind, Number *sources, u32 count) {
    Fusion fusion = lower_fusion(lower);
    if (!fusion.factors) return count;
    Number a = factor(lower, fusion.factors, 0, sources->wide),
           b = factor(lower, fusion.factors, 1, sources->wide);
    if (!fusion.operand) {
        arith_move(lower, a, sources[0]);
        arith_move(lower, b, sources[1]);
        return count;
    }
    Number addend = sources[fusion.operand == 1];
    bool subtracts_product = *kind == SUB && fusion.operand == 2;
    sources[0] = a;
    sources[1] = subtracts_product != fusion.negated ? negative(lower, b, type) : b;
    sources[2] = *kind == SUB && !subtracts_product ? negative(lower, addend, type) : addend;
    *kind = FMA;
    return 3;
}

// By FloatKind.
static const Op ops[][2] = {{OP_ADD_F32, OP_ADD_F64}, {OP_SUB_F32, OP_SUB_F64},
                            {OP_MUL_F32, OP_MUL_F64}, {OP_FMA_F32, OP_FMA_F64},
                            {OP_MIN_F32, OP_MIN_F64}, {OP_MAX_F32, OP_MAX_F64},
                            {OP_NEG_F32, OP_NEG_F64}, {OP_ABS_F32, OP_ABS_F64}};

static void lower_basic(Lower *lower, PtxType type, u32 kind) {
    Number numbers[4];
    u32 count = fuse(lower, type, &kind, numbers + 1, read_sources(lower, type, numbers + 1));
    numbers[0] = arith_target(lower, 0, type);
    arith_emit(lower, ops[kind][type == PTX_F64], take_mode(lower, type, kind), numbers, count + 1);
}

static void lower_float_pair(Lower *lower, PtxType type, u32 kind) {
    Number pairs[4], words[4];
    u32 count = 1 + read_sources(lower, type, pairs + 1), mode = take_mode(lower, PTX_F32, kind);
    pairs[0] = arith_target(lower, 0, type);
    for (u32 half = 0; half < 2; half++) {
        for (u32 i = 0; i < count; i++) words[i] = (half ? number_high : number_low)(pairs[i]);
        arith_emit(lower, ops[kind][0], mode, words, count);
    }
}

// The last source is an f32, and the others are halves.
static void lower_mixed(Lower *lower, PtxType type, u32 kind) {
    PtxType half = lower_type(lower, 1);
    u32 last = lower_instruction(lower)->operand_count - 1U;
    Number numbers[4] = {arith_target(lower, 0, type)};
    if (half != PTX_F16 && half != PTX_BF16) lower_refuse(lower);
    for (u32 i = 1; i < last; i++)
        numbers[i] = arith_convert(lower, arith_temporary(lower, false),
                                   arith_source(lower, i, half), type, half, 0);
    numbers[last] = arith_source(lower, last, type);
    arith_emit(lower, ops[kind][0], take_mode(lower, type, kind), numbers, last + 1);
}

static void lower_extreme_of_three(Lower *lower, PtxType type, u32 kind) {
    Number in[3] = {0};
    u32 count = read_sources(lower, type, in), mode = take_mode(lower, type, kind);
    if (lower_take(lower, "abs"))
        for (u32 i = 0; i < count; i++) in[i] = ARITH_WORD(lower, OP_ABS_F32, 0, in[i]);
    Number first = ARITH_WORD(lower, ops[kind][0], mode, in[0], in[1]);
    ARITH(lower, ops[kind][0], mode, arith_target(lower, 0, type), first, in[2]);
}

// Lowers one 16-bit element.
typedef void (*HalfStep)(Lower *lower, u32 variant, u32 mode, Number d, const Number *sources);

static void each_half(Lower *lower, PtxType type, HalfStep step, u32 variant, u32 mode,
                      const Number *sources, u32 count) {
    Number elements[3] = {0}, halves[2];
    Number d = arith_target(lower, 0, type);
    if (ptx_type_element(type) == type) {
        step(lower, variant, mode, d, sources);
        return;
    }
    for (u32 half = 0; half < 2; half++) {
        for (u32 i = 0; i < count; i++)
            elements[i] = arith_unpack(lower, sources[i], half, 16, false);
        halves[half] = arith_temporary(lower, false);
        step(lower, variant, mode, halves[half], elements);
    }
    arith_pack(lower, d, halves[0], halves[1], 16);
}

static void basic_half(Lower *lower, u32 kind, u32 mode, Number d, const Number *in) {
    u32 one = mode & MODE_BFLOAT ? 0x3f80 : 0x3c00, sign = 0x8000;
    switch ((FloatKind)kind) {
    case ADD: ARITH(lower, OP_FMA_F16, mode, d, in[1], arith_word(lower, one), in[0]); break;
    case SUB: ARITH(lower, OP_FMA_F16, mode, d, in[1], arith_word(lower, sign | one), in[0]); break;
    case MUL: ARITH(lower, OP_FMA_F16, mode, d, in[0], in[1], arith_word(lower, sign)); break;
    case FMA: ARITH(lower, OP_FMA_F16, mode, d, in[0], in[1], in[2]); break;
    case SMALLER: ARITH(lower, OP_MIN_F16, mode, d, in[0], in[1]); break;
    case LARGER: ARITH(lower, OP_MAX_F16, mode, d, in[0], in[1]); break;
    case NEG: ARITH(lower, OP_NEG_F16, mode, d, in[0]); break;
    case ABS: ARITH(lower, OP_ABS_F16, mode, d, in[0]); break;
    }
}

static void lower_half(Lower *lower, PtxType type, u32 kind) {
    Number sources[3] = {0};
    u32 count = fuse(lower, type, &kind, sources, read_sources(lower, type, sources));
    each_half(lower, type, basic_half, kind, take_mode(lower, type, kind), sources, count);
}

static void function_half(Lower *lower, u32 op, u32 mode, Number d, const Number *in) {
    PtxType type = mode & MODE_BFLOAT ? PTX_BF16 : PTX_F16;
    Number x = arith_convert(lower, arith_temporary(lower, false), in[0], PTX_F32, type, 0);
    arith_convert(lower, d, ARITH_WORD(lower, op, mode & MODE_FTZ, x), type, PTX_F32, 0);
}

static void lower_function(Lower *lower, PtxType type, u32 op) {
    if (!lower_take(lower, "approx")) lower_refuse(lower);
    u32 mode = take_ftz(lower);
    Number a = arith_source(lower, 1, type);
    if (type == PTX_F32) {
        ARITH(lower, op, mode, arith_target(lower, 0, type), a);
    } else {
        mode |= ptx_type_element(type) == PTX_BF16 ? MODE_BFLOAT : 0;
        each_half(lower, type, function_half, op, mode, &a, 1);
    }
}

// The approximate forms of div, rcp and sqrt are computed exactly, but for div.approx, which is
// documented to give 0 for the largest divisors.
static void lower_divide(Lower *lower, PtxType type, u32 variant) {
    (void)variant;
    Number a = arith_source(lower, 1, type), b = arith_source(lower, 2, type);
    Op op = OP_DIV_F64;
    u32 mode = take_rounding(lower);
    if (type == PTX_F32) {
        op = lower_take_one(lower, "approx full") == 0 ? OP_DIV_APPROX_F32 : OP_DIV_F32;
        mode |= take_ftz(lower);
    }
    ARITH(lower, op, mode, arith_target(lower, 0, type), a, b);
}

typedef enum RootKind { RCP, SQRT, RSQRT } RootKind;

static void lower_root(Lower *lower, PtxType type, u32 root) {
    Number a = arith_source(lower, 1, type), d = arith_target(lower, 0, type);
    bool approximate = lower_take(lower, "approx");
    u32 mode = take_ftz(lower) | (approximate ? 0 : take_rounding(lower));
    if (d.wide && approximate && mode & MODE_FTZ && root != SQRT) {
        ARITH(lower, root == RCP ? OP_RCP_HIGH_F64 : OP_RSQRT_HIGH_F64, 0, number_high(d),
              number_high(a));
        arith_move(lower, number_low(d), arith_word(lower, 0));
    } else if (root == RCP) {
        Number one = arith_constant(lower, d.wide ? 0x3ff0000000000000 : 0x3f800000, d.wide);
        ARITH(lower, d.wide ? OP_DIV_F64 : OP_DIV_F32, mode, d, one, a);
    } else if (root == SQRT) {
        ARITH(lower, d.wide ? OP_SQRT_F64 : OP_SQRT_F32, mode, d, a);
    } else {
        ARITH(lower, d.wide ? OP_RSQRT_F64 : OP_RSQRT_F32, mode, d, a);
    }
}

static void lower_copysign(Lower *lower, PtxType type, u32 variant) {
    (void)variant;
    Number a = arith_source(lower, 1, type), b = arith_source(lower, 2, type);
    Number d = arith_target(lower, 0, type);
    Number sign =
        ARITH_WORD(lower, OP_AND_32, 0, d.wide ? number_high(a) : a, arith_word(lower, 0x80000000));
    Number size = arith_extend(lower, d.wide ? number_high(b) : b, 31, false);
    ARITH(lower, OP_OR_32, 0, d.wide ? number_high(d) : d, sign, size);
    if (d.wide) arith_move(lower, number_low(d), number_low(b));
}

const ArithForm arith_float_forms[] = {
    {OPCODE_FMA, TYPES_FLOAT, 1, 4, lower_basic, FMA},
    {OPCODE_MAD, TYPES_FLOAT, 1, 4, lower_basic, FMA},
    {OPCODE_ADD, TYPES_FLOAT, 1, 3, lower_basic, ADD},
    {OPCODE_SUB, TYPES_FLOAT, 1, 3, lower_basic, SUB},
    {OPCODE_MUL, TYPES_FLOAT, 1, 3, lower_basic, MUL},
    {OPCODE_MIN, TYPES_FLOAT, 1, 3, lower_basic, SMALLER},
    {OPCODE_MAX, TYPES_FLOAT, 1, 3, lower_basic, LARGER},
    {OPCODE_NEG, TYPES_FLOAT, 1, 2, lower_basic, NEG},
    {OPCODE_ABS, TYPES_FLOAT, 1, 2, lower_basic, ABS},
    {OPCODE_DIV, TYPES_FLOAT, 1, 3, lower_divide, 0},
    {OPCODE_RCP, TYPES_FLOAT, 1, 2, lower_root, RCP},
    {OPCODE_SQRT, TYPES_FLOAT, 1, 2, lower_root, SQRT},
    {OPCODE_RSQRT, TYPES_FLOAT, 1, 2, lower_root, RSQRT},
    {OPCODE_COPYSIGN, TYPES_FLOAT, 1, 3, lower_copysign, 0},
    {OPCODE_EX2, TYPE_BIT(F32) | TYPES_HALF, 1, 2, lower_function, OP_EX2},
    {OPCODE_TANH, TYPE_BIT(F32) | TYPES_HALF, 1, 2, lower_function, OP_TANH},
    {OPCODE_LG2, TYPE_BIT(F32), 1, 2, lower_function, OP_LG2},
    {OPCODE_SIN, TYPE_BIT(F32), 1, 2, lower_function, OP_SIN},
    {OPCODE_COS, TYPE_BIT(F32), 1, 2, lower_function, OP_COS},
    {OPCODE_FMA, TYPES_HALF, 1, 4, lower_half, FMA},
    {OPCODE_ADD, TYPES_HALF, 1, 3, lower_half, ADD},
    {OPCODE_SUB, TYPES_HALF, 1, 3, lower_half, SUB},
    {OPCODE_MUL, TYPES_HALF, 1, 3, lower_half, MUL},
    {OPCODE_MIN, TYPES_HALF, 1, 3, lower_half, SMALLER},
    {OPCODE_MAX, TYPES_HALF, 1, 3, lower_half, LARGER},
    {OPCODE_NEG, TYPES_HALF, 1, 2, lower_half, NEG},
    {OPCODE_ABS, TYPES_HALF, 1, 2, lower_half, ABS},
    {OPCODE_FMA, TYPE_BIT(F32X2), 1, 4, lower_float_pair, FMA},
    {OPCODE_ADD, TYPE_BIT(F32X2), 1, 3, lower_float_pair, ADD},
    {OPCODE_SUB, TYPE_BIT(F32X2), 1, 3, lower_float_pair, SUB},
    {OPCODE_MUL, TYPE_BIT(F32X2), 1, 3, lower_float_pair, MUL},
    {OPCODE_FMA, TYPE_BIT(F32), 2, 4, lower_mixed, FMA},
    {OPCODE_ADD, TYPE_BIT(F32), 2, 3, lower_mixed, ADD},
    {OPCODE_SUB, TYPE_BIT(F32), 2, 3, lower_mixed, SUB},
    {OPCODE_MIN, TYPE_BIT(F32), 1, 4, lower_extreme_of_three, SMALLER},
    {OPCODE_MAX, TYPE_BIT(F32), 1, 4, lower_extreme_of_three, LARGER},
    {0},
};
