// Every conversion, for one lane. Integer sources and results fill their words by their sign.
#include "engine/cpu/operations/arith/format.h"
#include "engine/cpu/operations/arith/scalar.h"

#include <math.h>

static bool is_integer(PtxType type) { return type >= PTX_U8 && type <= PTX_S64; }

static u64 saturate(PtxType to, bool negative, u64 magnitude) {
    bool is_signed = ptx_type_is_signed(to);
    u64 largest = UINT64_MAX >> (64 - ptx_type_bits(to) + is_signed);
    if (!negative) return MIN(magnitude, largest);
    return is_signed ? -MIN(magnitude, largest + 1) : 0;
}

static u64 from_integer(u32 mode, u64 bits) {
    PtxType from = mode_from(mode), to = mode_to(mode);
    bool is_signed = ptx_type_is_signed(from);
    u64 value = (u64)scalar_extend(bits, ptx_type_bits(from), is_signed);
    bool negative = is_signed && (i64)value < 0;
    u64 magnitude = negative ? -value : value;
    if (is_integer(to)) return saturate(to, negative, magnitude);
    if (mode & MODE_SATURATE) return format_round(to, magnitude && !negative, 0);
    return format_round_integer(to, negative, magnitude, mode);
}

double scalar_whole(double value, Rounding rounding) {
    switch (rounding) {
    case ROUND_ZERO: return trunc(value);
    case ROUND_DOWN: return floor(value);
    case ROUND_UP: return ceil(value);
    default: return rint(value);
    }
}

static u64 to_integer(PtxType to, PtxType from, double value) {
    u32 bits = ptx_type_bits(to);
    if (isnan(value)) {
        u64 top_bit = from == PTX_F64 || bits == 64 ? (u64)1 << (bits - 1) : 0;
        return (u64)scalar_extend(top_bit, bits, ptx_type_is_signed(to));
    }
    return saturate(to, value < 0, fabs(value) < 0x1p64 ? (u64)fabs(value) : UINT64_MAX);
}

// Conversions to and from f64 keep a NaN's sign and the top of its payload.
static u64 nan_result(PtxType to, PtxType from, u64 bits) {
    if (to != PTX_F64 && from != PTX_F64) return format_nan(to);
    static const u8 fraction_bits[PTX_TYPE_COUNT] = {
        [PTX_F64] = 52, [PTX_F32] = 23, [PTX_F16] = 10, [PTX_BF16] = 7};
    if (!fraction_bits[to]) return format_nan(to);
    bool negative = bits >> (ptx_type_bits(from) - 1) & 1;
    u64 payload = bits << (64 - fraction_bits[from]) | (u64)1 << 63;
    return format_round(to, negative ? -INFINITY : INFINITY, 0) |
           payload >> (64 - fraction_bits[to]);
}

u64 scalar_convert(const Insn *insn, const u32 *in) {
    if (insn->op == OP_MATH_RESULT) return in[0];
    u32 mode = insn->mode;
    PtxType from = mode_from(mode), to = mode_to(mode);
    if (insn->op == OP_ROUND_RANDOMLY)
        return format_round_randomly(to, format_limit(float_of(in[0]), mode), mode,
                                     in[1] * 0x1p-16);
    u64 bits = insn->source_count == 2 ? scalar_wide(in) : in[0];
    if (is_integer(from)) return from_integer(mode, bits);
    if (mode & MODE_FTZ && from == PTX_F32 && to != PTX_F16)
        bits = isnan(float_of(in[0])) ? format_nan(from) : format_flush(from, bits);
    double value = format_value(from, bits);
    if (mode & MODE_INTEGRAL) value = scalar_whole(value, mode_rounding(mode));
    if (is_integer(to)) return to_integer(to, from, value);
    value = format_limit(value, mode);
    if (isnan(value) && mode_rounding(mode) == ROUND_AWAY) // treated as an infinity is
        return (bits & ~0x1fffU) - (mode & MODE_FINITE ? 0x2000 : 0);
    if (isnan(value)) return nan_result(to, from, bits);
    return format_round(to, value, to == PTX_F32 ? mode : mode & ~(u32)MODE_FTZ);
}
