// Floating-point arithmetic for one lane. The caller has set the host's rounding direction.
#include "engine/cpu/operations/arith/format.h"
#include "engine/cpu/operations/arith/scalar.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static const u64 F64_SIGN = (u64)1 << 63, F64_QUIET = (u64)1 << 51;

// min and max: a NaN loses to a number, and -0 is less than +0.
static double extreme(double a, double b, bool largest, u32 mode) {
    if (mode & MODE_NAN && (isnan(a) || isnan(b))) return NAN;
    bool a_negative = signbit(a), b_negative = signbit(b);
    if (mode & MODE_XORSIGN) a = fabs(a), b = fabs(b);
    bool a_less = a < b || (a == b && signbit(a));
    double result = isnan(b) || (!isnan(a) && a_less != largest) ? a : b;
    return mode & MODE_XORSIGN && a_negative != b_negative ? -result : result;
}

static bool compare(const Insn *insn, double a, double b) {
    switch (insn->op) {
    case OP_EQUAL_F32:
    case OP_EQUAL_F64: return scalar_answer(insn, a == b);
    case OP_UNEQUAL_F32:
    case OP_UNEQUAL_F64: return scalar_answer(insn, islessgreater(a, b));
    case OP_LESS_F32:
    case OP_LESS_F64: return scalar_answer(insn, a < b);
    case OP_LESS_EQUAL_F32:
    case OP_LESS_EQUAL_F64: return scalar_answer(insn, a <= b);
    default: return scalar_answer(insn, isunordered(a, b));
    }
}

static u32 flushed(PtxType type, u32 bits, u32 mode) {
    return mode & MODE_FTZ ? (u32)format_flush(type, bits) : bits;
}

static float compute_f32(const Insn *insn, float a, float b, float c) {
    switch (insn->op) {
    case OP_ADD_F32: return a + b;
    case OP_SUB_F32: return a - b;
    case OP_MUL_F32: return a * b;
    case OP_FMA_F32: return fmaf(a, b, c);
    case OP_DIV_F32: return a / b;
    case OP_SQRT_F32: return sqrtf(a);
    case OP_MIN_F32: return (float)extreme(a, b, false, insn->mode);
    case OP_MAX_F32: return (float)extreme(a, b, true, insn->mode);
    case OP_NEG_F32: return -a;
    case OP_ABS_F32: return fabsf(a);
    case OP_DIV_APPROX_F32: return a / (fabsf(b) > 0x1p126F ? b * INFINITY : b);
    case OP_RSQRT_F32: return 1 / sqrtf(a);
    default: abort();
    }
}

// Flushing looks at the result as if the exponent had no limit, so it also takes some that round up
// to the least normal number. Computing twice the result tells which.
static bool was_tiny(const Insn *insn, float a, float b, float c) {
    if (insn->op != OP_MUL_F32 && insn->op != OP_FMA_F32 && insn->op != OP_DIV_F32) return false;
    bool doubles_a = insn->op == OP_DIV_F32 || fabsf(a) < fabsf(b);
    float twice = compute_f32(insn, doubles_a ? 2 * a : a, doubles_a ? b : 2 * b, 2 * c);
    return fabsf(twice) < 2 * FLT_MIN;
}

u64 scalar_f32(const Insn *insn, const u32 *in) {
    float x[3];
    for (u32 i = 0; i < 3; i++) x[i] = float_of(flushed(PTX_F32, in[i], insn->mode));
    if (op_has(insn->op, TRAIT_COMPARES)) return compare(insn, x[0], x[1]);
    float result = (float)format_limit(compute_f32(insn, x[0], x[1], x[2]), insn->mode);
    if (insn->mode & MODE_FTZ && fabsf(result) == FLT_MIN && was_tiny(insn, x[0], x[1], x[2]))
        result *= 0;
    return isnan(result) ? format_nan(PTX_F32) : flushed(PTX_F32, float_bits(result), insn->mode);
}

static double compute_f64(const Insn *insn, double a, double b, double c) {
    switch (insn->op) {
    case OP_ADD_F64: return a + b;
    case OP_SUB_F64: return a - b;
    case OP_MUL_F64: return a * b;
    case OP_FMA_F64: return fma(a, b, c);
    case OP_DIV_F64: return a / b;
    case OP_SQRT_F64: return sqrt(a);
    case OP_MIN_F64: return extreme(a, b, false, 0);
    case OP_MAX_F64: return extreme(a, b, true, 0);
    case OP_NEG_F64: return -a;
    case OP_ABS_F64: return fabs(a);
    case OP_RSQRT_F64: return 1 / sqrt(a);
    default: abort();
    }
}

// Unlike the narrower formats, f64 passes on the payload of a NaN source.
static u64 nan_result(const Insn *insn, const u32 *in) {
    static const size_t order[] = {2, 4, 0}, division_order[] = {0, 2, 4};
    for (u32 i = 0; i < 3; i++) {
        size_t word = (insn->op == OP_DIV_F64 ? division_order : order)[i];
        u64 bits = scalar_wide(in + word);
        if (word < insn->source_count && isnan(double_of(bits))) return bits | F64_QUIET;
    }
    return format_nan(PTX_F64);
}

static u32 high_word_function(Op op, u32 high) {
    double a = double_of(format_flush(PTX_F64, (u64)high << 32));
    double result = 1 / (op == OP_RCP_HIGH_F64 ? a : sqrt(a));
    u64 bits = isnan(result) ? ~F64_SIGN : format_flush(PTX_F64, double_bits(result));
    return (u32)(bits >> 32);
}

u64 scalar_f64(const Insn *insn, const u32 *in) {
    double a = double_of(scalar_wide(in)), b = double_of(scalar_wide(in + 2));
    if (op_has(insn->op, TRAIT_COMPARES)) return compare(insn, a, b);
    if (insn->op == OP_RCP_HIGH_F64 || insn->op == OP_RSQRT_HIGH_F64)
        return high_word_function(insn->op, in[0]);
    double result = compute_f64(insn, a, b, double_of(scalar_wide(in + 4)));
    return isnan(result) ? nan_result(insn, in) : double_bits(result);
}

// An inexact sum gets an odd last bit, so that rounding it again to a narrow format is right.
static double add_to_odd(double a, double b) {
    double sum = a + b, b_part = sum - a, error = (a - (sum - b_part)) + (b - b_part);
    if (!isfinite(sum) || error == 0 || double_bits(sum) & 1) return sum;
    return nextafter(sum, error * INFINITY);
}

u64 scalar_f16(const Insn *insn, const u32 *in) {
    u32 mode = insn->mode;
    PtxType type = mode & MODE_BFLOAT ? PTX_BF16 : PTX_F16;
    double x[3], result;
    for (u32 i = 0; i < 3; i++) x[i] = format_value(type, flushed(type, in[i], mode));
    switch (insn->op) {
    case OP_FMA_F16: result = add_to_odd(x[0] * x[1], x[2]); break;
    case OP_MIN_F16: result = extreme(x[0], x[1], false, mode); break;
    case OP_MAX_F16: result = extreme(x[0], x[1], true, mode); break;
    case OP_NEG_F16: result = -x[0]; break;
    default: result = fabs(x[0]); break;
    }
    return format_round(type, format_limit(result, mode), mode);
}
