// Each recipe follows its handler in operations/arith.
#include "engine/cpu/native/recipe.h"

#include "code/ir/arithmetic.h"
#include "engine/cpu/lanes.h"
#include "engine/cpu/operations/arith/exp2.h"
#include "engine/cpu/operations/arith/format.h"

#include <assert.h>

#define SIGN 0x80000000U
enum { INFINITE_F32 = 0x7f800000, INFINITE_F64 = 0x7ff00000, ONE_F32 = 0x3f800000 };

typedef struct WideSteps {
    StepNumber lo, hi;
} WideSteps;

static StepNumber append(Recipe *r, RecipeStep step) {
    for (u32 i = 1; step.kind != STEP_OPERATION && i < r->count; i++)
        if (r->steps[i].kind == step.kind && r->steps[i].word == step.word &&
            r->steps[i].table == step.table)
            return (StepNumber)i;
    assert(r->count < MOST_RECIPE_STEPS);
    r->steps[r->count] = step;
    return (StepNumber)r->count++;
}

static StepNumber number(Recipe *r, u32 value) {
    return append(r, (RecipeStep){STEP_CONSTANT, .word = value});
}

static StepNumber word(Recipe *r, u32 index) {
    Operand operand = r->insn->arg[r->insn->result_count + index];
    if (operand_bank(operand) != BANK_CONSTANT)
        return append(r, (RecipeStep){STEP_SOURCE, .word = operand});
    const u32 *words = r->code->constants + (size_t)operand_slot(operand) * WARP_SIZE;
    FOR_ALL_LANES (lane)
        if (words[lane] != words[0]) return append(r, (RecipeStep){STEP_TABLE, .table = words});
    return number(r, words[0]);
}

static WideSteps wide(Recipe *r, u32 index) {
    return (WideSteps){word(r, index), word(r, index + 1)};
}

static bool is_number(const Recipe *r, StepNumber a) { return r->steps[a].kind == STEP_CONSTANT; }

static StepNumber with_byte(Recipe *r, VectorOp op, StepNumber a, StepNumber b, u32 byte) {
    return append(r, (RecipeStep){.op = op, .in = {a, b}, .word = byte});
}

static StepNumber unary(Recipe *r, VectorOp op, StepNumber a, u32 byte) {
    return with_byte(r, op, 0, a, byte);
}

static StepNumber binary(Recipe *r, VectorOp op, StepNumber a, StepNumber b) {
    u32 x = r->steps[a].word, y = r->steps[b].word;
    if ((op == V_ADD || op == V_SUB) && is_number(r, b) && !y) return a;
    if (is_number(r, a) && is_number(r, b)) {
        if (op == V_XOR) return number(r, x ^ y);
        if (op == V_AND) return number(r, x & y);
        if (op == V_SUB) return number(r, x - y);
    }
    return with_byte(r, op, a, b, 0);
}

static StepNumber with_number(Recipe *r, VectorOp op, StepNumber a, u32 b) {
    return binary(r, op, a, number(r, b));
}

static StepNumber ternary(Recipe *r, VectorOp op, StepNumber a, StepNumber b, StepNumber c) {
    return append(r, (RecipeStep){.op = op, .in = {a, b, c}});
}

static bool give(Recipe *r, StepNumber result) { return (r->results[0] = result); }

static bool give_wide(Recipe *r, WideSteps result) {
    r->results[1] = result.hi;
    return give(r, result.lo);
}

static bool give_binary(Recipe *r, VectorOp op) {
    return give(r, binary(r, op, word(r, 0), word(r, 1)));
}

// The handler is to take the lanes in which `value` is not below the limit. Of several such values,
// only the first has a limit; the others are truths.
static void watch(Recipe *r, StepNumber value, u32 limit) {
    if (!r->watched) r->limit = limit;
    r->watched = r->watched ? binary(r, V_OR, r->watched, value) : value;
}

static void watch_truth(Recipe *r, StepNumber truth) { watch(r, truth, UINT32_MAX); }

// Integers.

static StepNumber below(Recipe *r, StepNumber a, StepNumber b) {
    return binary(r, V_GREATER, with_number(r, V_XOR, b, SIGN), with_number(r, V_XOR, a, SIGN));
}

static WideSteps add(Recipe *r, WideSteps a, WideSteps b) {
    StepNumber lo = binary(r, V_ADD, a.lo, b.lo), carry = below(r, lo, b.lo);
    return (WideSteps){lo, binary(r, V_SUB, binary(r, V_ADD, a.hi, b.hi), carry)};
}

static WideSteps subtract(Recipe *r, WideSteps a, WideSteps b) {
    StepNumber hi = binary(r, V_ADD, binary(r, V_SUB, a.hi, b.hi), below(r, a.lo, b.lo));
    return (WideSteps){binary(r, V_SUB, a.lo, b.lo), hi};
}

static WideSteps scaled(Recipe *r, StepNumber a, u32 count, bool is_signed) {
    StepNumber hi = unary(r, is_signed ? V_SAR_BY : V_SHR_BY, a, 32 - count);
    return (WideSteps){unary(r, V_SHL_BY, a, count), hi};
}

static StepNumber high_product(Recipe *r, StepNumber a, StepNumber b, bool is_signed) {
    enum { ODD_WORDS = 0xf5, ODD_FROM_SECOND = 0xaa };
    VectorOp op = is_signed ? V_MUL_EVEN_SIGNED : V_MUL_EVEN_UNSIGNED;
    StepNumber even = unary(r, V_SHUFFLE, binary(r, op, a, b), ODD_WORDS);
    StepNumber odd = binary(r, op, unary(r, V_SHUFFLE, a, ODD_WORDS),
                            is_number(r, b) ? b : unary(r, V_SHUFFLE, b, ODD_WORDS));
    return with_byte(r, V_BLEND, even, odd, ODD_FROM_SECOND);
}

static WideSteps product(Recipe *r, StepNumber a, StepNumber b, bool is_signed) {
    StepNumber hi = high_product(r, a, b, is_signed);
    return (WideSteps){binary(r, V_MUL, a, b), hi};
}

static WideSteps multiply(Recipe *r, WideSteps a, WideSteps b) {
    StepNumber hi = high_product(r, a.lo, b.lo, false);
    hi = binary(r, V_ADD, hi, binary(r, V_MUL, a.lo, b.hi));
    hi = binary(r, V_ADD, hi, binary(r, V_MUL, a.hi, b.lo));
    return (WideSteps){binary(r, V_MUL, a.lo, b.lo), hi};
}

static StepNumber less_wide(Recipe *r, bool is_signed) {
    WideSteps a = wide(r, 0), b = wide(r, 2);
    StepNumber low = binary(r, V_AND, below(r, a.lo, b.lo), binary(r, V_EQUAL, a.hi, b.hi));
    return binary(r, V_OR, low,
                  is_signed ? binary(r, V_GREATER, b.hi, a.hi) : below(r, a.hi, b.hi));
}

static bool integer_recipe(Recipe *r) {
    Op op = r->insn->op;
    switch (op) {
    case OP_ADD_32: return give_binary(r, V_ADD);
    case OP_SUB_32: return give_binary(r, V_SUB);
    case OP_MUL_32: return give_binary(r, V_MUL);
    case OP_MIN_U32: return give_binary(r, V_MIN_UNSIGNED);
    case OP_MIN_S32: return give_binary(r, V_MIN_SIGNED);
    case OP_MAX_U32: return give_binary(r, V_MAX_UNSIGNED);
    case OP_MAX_S32: return give_binary(r, V_MAX_SIGNED);
    case OP_EQUAL_32: return give_binary(r, V_EQUAL);
    case OP_ABS_32: return give(r, unary(r, V_ABS, word(r, 0), 0));
    case OP_MAD_32:
        return give(r, binary(r, V_ADD, binary(r, V_MUL, word(r, 0), word(r, 1)), word(r, 2)));
    case OP_ADD_64: return give_wide(r, add(r, wide(r, 0), wide(r, 2)));
    case OP_SUB_64: return give_wide(r, subtract(r, wide(r, 0), wide(r, 2)));
    case OP_MUL_64: return give_wide(r, multiply(r, wide(r, 0), wide(r, 2)));
    case OP_MAD_64: return give_wide(r, add(r, multiply(r, wide(r, 0), wide(r, 2)), wide(r, 4)));
    case OP_MUL_WIDE_U32:
    case OP_MUL_WIDE_S32:
        return give_wide(r, product(r, word(r, 0), word(r, 1), op == OP_MUL_WIDE_S32));
    case OP_MAD_WIDE_U32:
    case OP_MAD_WIDE_S32:
        return give_wide(
            r, add(r, product(r, word(r, 0), word(r, 1), op == OP_MAD_WIDE_S32), wide(r, 2)));
    case OP_MUL_HIGH_U32:
    case OP_MUL_HIGH_S32:
        return give(r, high_product(r, word(r, 0), word(r, 1), op == OP_MUL_HIGH_S32));
    case OP_INDEX_U32:
    case OP_INDEX_S32:
        return give_wide(
            r, add(r, wide(r, 0), scaled(r, word(r, 2), r->insn->mode, op == OP_INDEX_S32)));
    case OP_EQUAL_64:
        return give(r, binary(r, V_AND, binary(r, V_EQUAL, word(r, 0), word(r, 2)),
                              binary(r, V_EQUAL, word(r, 1), word(r, 3))));
    case OP_LESS_U32: return give(r, below(r, word(r, 0), word(r, 1)));
    case OP_LESS_S32: return give(r, binary(r, V_GREATER, word(r, 1), word(r, 0)));
    case OP_LESS_U64:
    case OP_LESS_S64: return give(r, less_wide(r, op == OP_LESS_S64));
    default: return false;
    }
}

// Bits.

static bool give_both(Recipe *r, VectorOp op) {
    StepNumber lo = binary(r, op, word(r, 0), word(r, 2));
    return give_wide(r, (WideSteps){lo, binary(r, op, word(r, 1), word(r, 3))});
}

// Each lane's bit of the predicate that is the last source, as its sign.
static StepNumber chooser(Recipe *r) {
    static const u32 to_sign[WARP_SIZE] = {31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21,
                                           20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10,
                                           9,  8,  7,  6,  5,  4,  3,  2,  1,  0};
    Operand predicate = r->insn->arg[r->insn->result_count + r->insn->source_count - 1];
    return binary(r, V_SHL, append(r, (RecipeStep){STEP_PREDICATE, .word = predicate}),
                  append(r, (RecipeStep){STEP_TABLE, .table = to_sign}));
}

static bool give_selection(Recipe *r, u32 words) {
    StepNumber signs = chooser(r);
    for (u32 i = 0; i < words; i++)
        r->results[i] = ternary(r, V_SELECT, word(r, words + i), word(r, i), signs);
    return true;
}

static bool give_shift(Recipe *r, VectorOp op) {
    watch(r, word(r, 1), 32);
    return give_binary(r, op);
}

// The low word of a 64-bit value that is shifted right by 1 to 31.
static StepNumber straddling(Recipe *r, u32 count) {
    return binary(r, V_OR, unary(r, V_SHR_BY, word(r, 0), count),
                  unary(r, V_SHL_BY, word(r, 1), 32 - count));
}

static StepNumber limited(Recipe *r, StepNumber count) {
    return r->insn->mode & MODE_CLAMP ? with_number(r, V_MIN_UNSIGNED, count, 32)
                                      : with_number(r, V_AND, count, 31);
}

static StepNumber funnel(Recipe *r, bool left) {
    StepNumber count = limited(r, word(r, 2)), rest = binary(r, V_SUB, number(r, 32), count);
    return binary(r, V_OR, binary(r, V_SHR, word(r, 0), left ? rest : count),
                  binary(r, V_SHL, word(r, 1), left ? count : rest));
}

static StepNumber low_ones(Recipe *r, StepNumber count) {
    return with_number(r, V_SUB, binary(r, V_SHL, number(r, 1), count), 1);
}

static StepNumber byte_of(Recipe *r, u32 source) {
    return with_number(r, V_AND, word(r, source), 255);
}

static StepNumber insertion(Recipe *r) {
    StepNumber start = byte_of(r, 2), mask = binary(r, V_SHL, low_ones(r, byte_of(r, 3)), start);
    StepNumber field = binary(r, V_AND, binary(r, V_SHL, word(r, 0), start), mask);
    return binary(r, V_OR, field, binary(r, V_NOT_AND, mask, word(r, 1)));
}

// With constant selectors that copy no sign. Bytes that move alike from one source move together.
static bool give_permutation(Recipe *r) {
    u32 selectors = r->steps[word(r, 2)].word;
    if (!is_number(r, word(r, 2)) || selectors & 0x8888) return false;
    StepNumber result = 0;
    for (u32 left = 15; left;) {
        i32 to = (i32)lowest_bit(left), from = (i32)(selectors >> 4 * to & 7);
        u32 mask = 0;
        FOR_EACH_BIT (i, left) {
            i32 own = (i32)(selectors >> 4 * i & 7);
            if (own / 4 != from / 4 || own - (i32)i != from - to) continue;
            mask |= 0xffU << 8 * i;
            left &= ~(1U << i);
        }
        StepNumber moved = word(r, (u32)from / 4);
        i32 distance = 8 * (to - from % 4);
        if (distance)
            moved = unary(r, distance > 0 ? V_SHL_BY : V_SHR_BY, moved, (u32)abs(distance));
        moved = with_number(r, V_AND, moved, mask);
        result = result ? binary(r, V_OR, result, moved) : moved;
    }
    return give(r, result);
}

static bool bits_recipe(Recipe *r) {
    Op op = r->insn->op;
    u32 count = r->insn->mode % 32;
    switch (op) {
    case OP_AND_32: return give_binary(r, V_AND);
    case OP_OR_32: return give_binary(r, V_OR);
    case OP_XOR_32: return give_binary(r, V_XOR);
    case OP_AND_64: return give_both(r, V_AND);
    case OP_OR_64: return give_both(r, V_OR);
    case OP_XOR_64: return give_both(r, V_XOR);
    case OP_SELECT_32: return give_selection(r, 1);
    case OP_SELECT_64: return give_selection(r, 2);
    case OP_SHL_32: return give_shift(r, V_SHL);
    case OP_SHR_U32: return give_shift(r, V_SHR);
    case OP_SHR_S32: return give_shift(r, V_SAR);
    case OP_SHL_32_BY: return give(r, unary(r, V_SHL_BY, word(r, 0), count));
    case OP_SHR_U32_BY: return give(r, unary(r, V_SHR_BY, word(r, 0), count));
    case OP_SHR_S32_BY: return give(r, unary(r, V_SAR_BY, word(r, 0), count));
    case OP_SIGN_EXTEND_BY:
        return give(r, unary(r, V_SAR_BY, unary(r, V_SHL_BY, word(r, 0), count), count));
    case OP_SHL_64_BY:
        r->results[1] = straddling(r, 32 - count);
        return give(r, unary(r, V_SHL_BY, word(r, 0), count));
    case OP_SHR_U64_BY:
    case OP_SHR_S64_BY:
        r->results[1] = unary(r, op == OP_SHR_S64_BY ? V_SAR_BY : V_SHR_BY, word(r, 1), count);
        return give(r, straddling(r, count));
    case OP_SHL_WIDE_U32_BY:
    case OP_SHL_WIDE_S32_BY:
        return give_wide(r, scaled(r, word(r, 0), count, op == OP_SHL_WIDE_S32_BY));
    case OP_FUNNEL_LEFT:
    case OP_FUNNEL_RIGHT: return give(r, funnel(r, op == OP_FUNNEL_LEFT));
    case OP_EXTRACT_32:
        return !(r->insn->mode & MODE_SIGNED) &&
               give(r, binary(r, V_AND, binary(r, V_SHR, word(r, 0), byte_of(r, 1)),
                              low_ones(r, byte_of(r, 2))));
    case OP_PERMUTE: return give_permutation(r);
    case OP_INSERT_32: return give(r, insertion(r));
    default: return false;
    }
}

// Floats.

// Twice the size of a float: its bits without the sign, moved up by one.
static StepNumber doubled(Recipe *r, StepNumber a) { return binary(r, V_ADD, a, a); }

// With .ftz, a value above 0 and up to the least normal one is the handler's to judge.
static void watch_tiny(Recipe *r, StepNumber a) {
    if (!(r->insn->mode & MODE_FTZ)) return;
    StepNumber from_least = with_number(r, V_ADD, doubled(r, a), INT32_MAX);
    watch_truth(r, binary(r, V_GREATER, number(r, SIGN + (2 << 23)), from_least));
}

static bool give_after_tiny_sources(Recipe *r, StepNumber result) {
    for (u32 i = 0; i < r->insn->source_count; i++) watch_tiny(r, word(r, i));
    return give(r, result);
}

static bool give_finite(Recipe *r, StepNumber result) {
    watch(r, doubled(r, result), 2U * INFINITE_F32);
    watch_tiny(r, result);
    return give_after_tiny_sources(r, result);
}

static bool give_unless_nan(Recipe *r, StepNumber result) {
    StepNumber largest = doubled(r, word(r, 0));
    if (r->insn->source_count > 1)
        largest = binary(r, V_MAX_UNSIGNED, largest, doubled(r, word(r, 1)));
    watch(r, largest, 2U * INFINITE_F32 + 1);
    return give_after_tiny_sources(r, result);
}

// Of two negative floats, the greater is the lesser integer.
static StepNumber extreme(Recipe *r, bool largest) {
    StepNumber a = word(r, 0), b = word(r, 1);
    StepNumber most = binary(r, V_MAX_SIGNED, a, b), least = binary(r, V_MIN_SIGNED, a, b);
    return ternary(r, V_SELECT, largest ? most : least, largest ? least : most, most);
}

// The byte of V_COMPARE_FLOATS, or -1.
static i32 comparison_of(Op op) {
    switch (op) {
    case OP_EQUAL_F32:
    case OP_EQUAL_F64: return 0x00;
    case OP_UNORDERED_F32:
    case OP_UNORDERED_F64: return 0x03;
    case OP_UNEQUAL_F32:
    case OP_UNEQUAL_F64: return 0x0c;
    case OP_LESS_F32:
    case OP_LESS_F64: return 0x11;
    case OP_LESS_EQUAL_F32:
    case OP_LESS_EQUAL_F64: return 0x12;
    default: return -1;
    }
}

// The instruction that does all the work of an operation on floats, or 0.
static VectorOp instruction_of(Op op) {
    switch (op) {
    case OP_ADD_F32:
    case OP_ADD_F64: return V_ADD_FLOATS;
    case OP_SUB_F32:
    case OP_SUB_F64: return V_SUB_FLOATS;
    case OP_MUL_F32:
    case OP_MUL_F64: return V_MUL_FLOATS;
    case OP_DIV_F32:
    case OP_DIV_F64:
    case OP_DIV_APPROX_F32: return V_DIV_FLOATS;
    case OP_SQRT_F32:
    case OP_SQRT_F64: return V_SQRT_FLOATS;
    case OP_FMA_F32:
    case OP_FMA_F64: return V_FMA;
    default: return comparison_of(op) < 0 ? 0 : V_COMPARE_FLOATS;
    }
}

static StepNumber apply(Recipe *r, VectorOp op, const StepNumber in[3]) {
    if (op & VEX_UNARY) return unary(r, op, in[0], 0);
    if (op & VEX_BYTE) return with_byte(r, op, in[0], in[1], (u32)comparison_of(r->insn->op));
    return ternary(r, op, in[0], in[1], in[2]);
}

static bool f32_recipe(Recipe *r) {
    enum { LARGEST_APPROXIMATE_DIVISOR = 0x7e800000 };
    Op op = r->insn->op;
    StepNumber in[3] = {0};
    if (r->insn->mode & ~(u32)(MODE_FTZ | MODE_INVERT)) return false;
    for (u32 i = 0; i < r->insn->source_count; i++) in[i] = word(r, i);
    switch (op) {
    case OP_MIN_F32:
    case OP_MAX_F32: return give_unless_nan(r, extreme(r, op == OP_MAX_F32));
    case OP_NEG_F32: return give_unless_nan(r, with_number(r, V_XOR, in[0], SIGN));
    case OP_ABS_F32: return give_unless_nan(r, with_number(r, V_AND, in[0], ~SIGN));
    case OP_RSQRT_F32:
        return give_finite(
            r, binary(r, V_DIV_FLOATS, number(r, ONE_F32), unary(r, V_SQRT_FLOATS, in[0], 0)));
    default: break;
    }
    if (!instruction_of(op)) return false;
    StepNumber result = apply(r, instruction_of(op), in);
    if (op_has(op, TRAIT_COMPARES)) return give_after_tiny_sources(r, result);
    give_finite(r, result);
    if (op == OP_DIV_APPROX_F32)
        watch_truth(r, with_number(r, V_GREATER, with_number(r, V_AND, in[1], ~SIGN),
                                   LARGEST_APPROXIMATE_DIVISOR));
    return true;
}

static StepNumber half_of_f64(Recipe *r, VectorOp op, VectorOp interleave) {
    StepNumber in[3] = {0};
    for (u32 i = 0; 2 * i < r->insn->source_count; i++)
        in[i] = binary(r, interleave, word(r, 2 * i), word(r, 2 * i + 1));
    return apply(r, op | (op == V_FMA ? VEX_W : VEX_66), in);
}

static bool f64_recipe(Recipe *r) {
    enum { LOW_WORDS = 0x88, HIGH_WORDS = 0xdd };
    VectorOp op = instruction_of(r->insn->op);
    if (!op || r->insn->mode & ~(u32)MODE_INVERT) return false;
    StepNumber first = half_of_f64(r, op, V_INTERLEAVE_LOW);
    StepNumber second = half_of_f64(r, op, V_INTERLEAVE_HIGH);
    give(r, with_byte(r, V_SHUFFLE_TWO, first, second, LOW_WORDS));
    if (op == V_COMPARE_FLOATS) return true;
    r->results[1] = with_byte(r, V_SHUFFLE_TWO, first, second, HIGH_WORDS);
    watch(r, doubled(r, r->results[1]), 2U * INFINITE_F64);
    return true;
}

// Within these limits the result is a normal number, so scaling it just adds to its exponent.
static bool exp2_recipe(Recipe *r) {
    static const float coefficients[] = {EXP2_COEFFICIENTS};
    StepNumber x = word(r, 0), shifted = with_number(r, V_ADD_FLOATS, x, float_bits(ROUNDER));
    StepNumber fraction =
        binary(r, V_SUB_FLOATS, x, with_number(r, V_SUB_FLOATS, shifted, float_bits(ROUNDER)));
    StepNumber sum = number(r, float_bits(coefficients[0]));
    for (u32 i = 1; i < COUNT_OF(coefficients); i++)
        sum = with_number(r, V_ADD_FLOATS, binary(r, V_MUL_FLOATS, fraction, sum),
                          float_bits(coefficients[i]));
    watch(r, doubled(r, x), 2 * float_bits(125));
    return give(r, binary(r, V_ADD, sum, unary(r, V_SHL_BY, shifted, 23)));
}

static bool convert_recipe(Recipe *r) {
    enum { F32_OF_2_TO_16 = 0x47800000, F32_OF_2_TO_31 = 0x4f000000 };
    static const u8 directions[] = {[ROUND_DOWN] = 1, [ROUND_UP] = 2, [ROUND_ZERO] = 3};
    Rounding rounding = mode_rounding(r->insn->mode);
    StepNumber a = word(r, 0);
    switch (r->insn->op) {
    case OP_S32_TO_F32: return give(r, unary(r, V_INTS_TO_FLOATS, a, 0));
    case OP_U32_TO_F32:
        return give(r, ternary(r, V_FMA, unary(r, V_INTS_TO_FLOATS, unary(r, V_SHR_BY, a, 16), 0),
                               number(r, F32_OF_2_TO_16),
                               unary(r, V_INTS_TO_FLOATS, with_number(r, V_AND, a, 0xffff), 0)));
    case OP_F32_TO_I32:
        if (mode_to(r->insn->mode) != PTX_S32 || rounding >= COUNT_OF(directions)) return false;
        watch(r, doubled(r, a), 2U * F32_OF_2_TO_31);
        return give_after_tiny_sources(
            r, unary(r, V_FLOATS_TO_INTS, unary(r, V_ROUND_FLOATS, a, directions[rounding]), 0));
    case OP_F32_TO_F32:
        return (r->insn->mode & low_bits(MODE_FROM_SHIFT) & ~(u32)MODE_FTZ) == MODE_SATURATE &&
               give_unless_nan(
                   r, with_number(r, V_MAX_SIGNED, with_number(r, V_MIN_SIGNED, a, ONE_F32), 0));
    case OP_MATH_RESULT: watch(r, doubled(r, a), 2U * INFINITE_F32); return give(r, a);
    default: return false;
    }
}

bool recipe_of(const Code *code, const Insn *insn, Recipe *recipe) {
    recipe->code = code;
    recipe->insn = insn;
    recipe->count = 1;
    recipe->results[0] = recipe->results[1] = recipe->watched = 0;
    switch (op_info[insn->op].family) {
    case FAMILY_INTEGER: return integer_recipe(recipe);
    case FAMILY_BITS: return bits_recipe(recipe);
    case FAMILY_F32: return f32_recipe(recipe);
    case FAMILY_F64: return f64_recipe(recipe);
    case FAMILY_CONVERT: return convert_recipe(recipe);
    case FAMILY_FUNCTION: return insn->op == OP_EX2 && exp2_recipe(recipe);
    default: return insn->op == OP_MOVE && give(recipe, word(recipe, 0));
    }
}
