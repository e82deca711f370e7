// Lowers comparison and selection. Every comparison is one of a few operations, with its sources
// swapped or its answer inverted.
#include "code/ir/lower_arith.h"

typedef enum Relation { EQUAL, LESS, LESS_EQUAL, UNEQUAL, UNORDERED } Relation;

typedef struct Comparison {
    Relation relation;
    bool swap, invert;
} Comparison;

// What follows a comparison in setp and set.
typedef struct Combiner {
    int kind; // and, or, xor; or -1
    Number with;
} Combiner;

static Comparison take_comparison(Lower *lower, bool is_float) {
    static const Comparison integers[] = {
        {EQUAL, false, false}, {EQUAL, false, true}, {LESS, false, false}, {LESS, true, true},
        {LESS, true, false},   {LESS, false, true},  {LESS, false, false}, {LESS, true, true},
        {LESS, true, false},   {LESS, false, true}};
    static const Comparison floats[] = {
        {EQUAL, false, false},      {UNEQUAL, false, false},   {LESS, false, false},
        {LESS_EQUAL, false, false}, {LESS, true, false},       {LESS_EQUAL, true, false},
        {UNEQUAL, false, true},     {EQUAL, false, true},      {LESS_EQUAL, true, true},
        {LESS, true, true},         {LESS_EQUAL, false, true}, {LESS, false, true},
        {UNORDERED, false, true},   {UNORDERED, false, false}};
    u32 index =
        lower_take_required(lower, is_float ? "eq ne lt le gt ge equ neu ltu leu gtu geu num nan"
                                            : "eq ne lt le gt ge lo ls hi hs");
    return (is_float ? floats : integers)[index];
}

static Op less_op(bool wide, bool is_signed) {
    static const Op ops[2][2] = {{OP_LESS_U32, OP_LESS_S32}, {OP_LESS_U64, OP_LESS_S64}};
    return ops[wide][is_signed];
}

Number arith_less(Lower *lower, Number a, Number b, bool is_signed) {
    return ARITH(lower, less_op(a.wide, is_signed), 0, arith_predicate(lower), a, b);
}

static Op comparison_op(Relation relation, PtxType type) {
    static const Op floats[][2] = {{OP_EQUAL_F32, OP_EQUAL_F64},
                                   {OP_LESS_F32, OP_LESS_F64},
                                   {OP_LESS_EQUAL_F32, OP_LESS_EQUAL_F64},
                                   {OP_UNEQUAL_F32, OP_UNEQUAL_F64},
                                   {OP_UNORDERED_F32, OP_UNORDERED_F64}};
    bool wide = type_is_wide(type);
    if (type_in(type, TYPES_FLOAT | TYPES_HALF)) return floats[relation][wide];
    if (relation == EQUAL) return wide ? OP_EQUAL_64 : OP_EQUAL_32;
    return less_op(wide, ptx_type_is_signed(type));
}

// A source, or one element of it, in the form that its comparison takes.
static Number comparand(Lower *lower, u32 index, PtxType type, u32 element, Relation relation,
                        u32 ftz) {
    if (!type_in(type, TYPES_HALF))
        return (relation == EQUAL ? arith_source : arith_extended)(lower, index, type);
    Number a = arith_source(lower, index, type);
    PtxType half = ptx_type_element(type);
    if (half != type) a = arith_unpack(lower, a, element, 16, false);
    if (ftz) a = ARITH_WORD(lower, OP_MIN_F16, MODE_FTZ, a, a);
    return arith_convert(lower, arith_temporary(lower, false), a, PTX_F32, half, 0);
}

static Combiner take_combiner(Lower *lower) {
    Combiner combiner = {.kind = lower_take_one(lower, "and or xor")};
    if ((combiner.kind >= 0) != (lower_instruction(lower)->operand_count == 4)) lower_refuse(lower);
    if (combiner.kind >= 0) combiner.with = arith_source(lower, 3, PTX_PRED);
    return combiner;
}

// Compares sources 1 and 2 into one predicate, or two: the second is for the high halves of a
// packed type, and otherwise for the opposite answer.
static void compare(Lower *lower, PtxType type, const Number *results, u32 count) {
    static const Op combining[] = {OP_AND_PREDICATE, OP_OR_PREDICATE, OP_XOR_PREDICATE};
    Comparison how = take_comparison(lower, type_in(type, TYPES_FLOAT | TYPES_HALF));
    bool flushes = type == PTX_F32 || ptx_type_element(type) == PTX_F16;
    u32 ftz = flushes ? arith_flag(lower, "ftz", MODE_FTZ) : 0;
    Combiner combiner = take_combiner(lower);
    Number answers[2];
    for (u32 i = 0; i < count; i++) {
        Number a = comparand(lower, how.swap ? 2 : 1, type, i, how.relation, ftz);
        Number b = comparand(lower, how.swap ? 1 : 2, type, i, how.relation, ftz);
        bool invert = how.invert != (i == 1 && ptx_type_element(type) == type);
        answers[i] = combiner.kind < 0 ? results[i] : arith_predicate(lower);
        ARITH(lower, comparison_op(how.relation, type), ftz | (invert ? MODE_INVERT : 0),
              answers[i], a, b);
    }
    if (combiner.kind < 0) return;
    for (u32 step = 0; step < count; step++) {
        u32 i = results[0].lo == combiner.with.lo ? count - 1 - step : step; // its source goes last
        ARITH(lower, combining[combiner.kind], 0, results[i], answers[i], combiner.with);
    }
}

static void lower_setp(Lower *lower, PtxType type, u32 variant) {
    (void)variant;
    const PtxOperand *target = lower_operand(lower, 0);
    bool pair = target->kind == PTX_OPERAND_PAIR;
    Number results[2];
    for (u32 i = 0; i < 1U + pair; i++)
        results[i] =
            number_word(lower_target(lower, pair ? &target->items[i] : target, PTX_PRED).lo);
    compare(lower, type, results, 1U + pair);
}

static u32 truth_value(PtxType type, bool packed) {
    switch (ptx_type_element(type)) {
    case PTX_F32: return 0x3f800000;
    case PTX_F16: return 0x3c00;
    case PTX_BF16: return 0x3f80;
    default: return packed || ptx_type_bits(type) == 16 ? 0xffff : UINT32_MAX;
    }
}

#define COMPARABLE (TYPES_BITS | TYPES_INTEGER | TYPES_FLOAT | TYPES_HALF)

static void lower_set(Lower *lower, PtxType type, u32 variant) {
    (void)variant;
    PtxType compared = lower_type(lower, 1);
    if (!type_in(compared, COMPARABLE)) lower_refuse(lower);
    bool packed = ptx_type_element(compared) != compared;
    Number answers[2] = {arith_predicate(lower), arith_predicate(lower)};
    compare(lower, compared, answers, 1U + packed);
    Number yes = arith_word(lower, truth_value(type, packed)), no = arith_word(lower, 0);
    Number d = arith_target(lower, 0, type);
    Number low =
        arith_select(lower, packed ? arith_temporary(lower, false) : d, yes, no, answers[0]);
    if (packed)
        arith_pack(lower, d, low, ARITH_WORD(lower, OP_SELECT_32, 0, yes, no, answers[1]), 16);
}

static void select_by(Lower *lower, PtxType type, Number predicate) {
    Number a = arith_source(lower, 1, type), b = arith_source(lower, 2, type);
    arith_select(lower, arith_target(lower, 0, type), a, b, predicate);
}

static void lower_selp(Lower *lower, PtxType type, u32 variant) {
    (void)variant;
    select_by(lower, type, arith_source(lower, 3, PTX_PRED));
}

static void lower_slct(Lower *lower, PtxType type, u32 variant) {
    (void)variant;
    PtxType tested = lower_type(lower, 1);
    Number c = arith_source(lower, 3, tested), zero = arith_word(lower, 0);
    Number first = arith_predicate(lower);
    if (tested == PTX_S32)
        ARITH(lower, OP_LESS_S32, MODE_INVERT, first, c, zero);
    else if (tested == PTX_F32)
        ARITH(lower, OP_LESS_EQUAL_F32, arith_flag(lower, "ftz", MODE_FTZ), first, zero, c);
    else
        lower_refuse(lower);
    select_by(lower, type, first);
}

static void lower_cnot(Lower *lower, PtxType type, u32 variant) {
    (void)variant;
    Number a = arith_source(lower, 1, type), zero = arith_constant(lower, 0, a.wide);
    Number is_zero = ARITH(lower, comparison_op(EQUAL, type), 0, arith_predicate(lower), a, zero);
    arith_select(lower, arith_target(lower, 0, type), arith_constant(lower, 1, a.wide), zero,
                 is_zero);
}

// Each class of number is a range of magnitudes.
static void lower_testp(Lower *lower, PtxType type, u32 variant) {
    (void)variant;
    Number a = arith_source(lower, 1, type);
    u64 normal = (u64)1 << (a.wide ? 52 : 23), end = (u64)1 << (a.wide ? 63 : 31);
    u64 infinity = end - normal;
    const u64 ranges[][2] = {{0, infinity},     {infinity, infinity + 1},
                             {0, infinity + 1}, {infinity + 1, end},
                             {1, normal},       {normal, infinity}};
    int test = lower_take_one(lower, "finite infinite number notanumber subnormal normal");
    if (test < 0) {
        lower_refuse(lower);
        return;
    }
    const u64 *range = ranges[test];
    Number size = ARITH(lower, a.wide ? OP_AND_64 : OP_AND_32, 0, arith_temporary(lower, a.wide), a,
                        arith_constant(lower, end - 1, a.wide));
    Number above = ARITH(lower, a.wide ? OP_SUB_64 : OP_SUB_32, 0, arith_temporary(lower, a.wide),
                         size, arith_constant(lower, range[0], a.wide));
    Number inside =
        arith_less(lower, above, arith_constant(lower, range[1] - range[0], a.wide), false);
    Number also = inside;
    if (range[0] == normal) // zeros count as normal
        also = arith_less(lower, size, arith_constant(lower, 1, a.wide), false);
    ARITH(lower, OP_OR_PREDICATE, 0, arith_target(lower, 0, PTX_PRED), inside, also);
}

#define SELECTABLE (TYPES_BITS | TYPES_INTEGER | TYPES_FLOAT)
#define TRUTHS                                                                                     \
    (TYPE_BIT(U16) | TYPE_BIT(S16) | TYPE_BIT(U32) | TYPE_BIT(S32) | TYPE_BIT(F32) | TYPES_HALF)

const ArithForm arith_compare_forms[] = {
    {OPCODE_SETP, COMPARABLE, 1, 3, lower_setp, 0},
    {OPCODE_SETP, COMPARABLE, 1, 4, lower_setp, 0},
    {OPCODE_SELP, SELECTABLE, 1, 4, lower_selp, 0},
    {OPCODE_SET, TRUTHS, 2, 3, lower_set, 0},
    {OPCODE_SET, TRUTHS, 2, 4, lower_set, 0},
    {OPCODE_SLCT, SELECTABLE, 2, 4, lower_slct, 0},
    {OPCODE_CNOT, TYPES_BITS, 1, 2, lower_cnot, 0},
    {OPCODE_TESTP, TYPES_FLOAT, 1, 2, lower_testp, 0},
    {0},
};
