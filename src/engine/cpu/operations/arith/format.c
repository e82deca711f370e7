// One rounding routine serves every format, each described by the widths of its fields.
#include "engine/cpu/operations/arith/format.h"
#include "engine/cpu/operations/arith/half.h"

#include <math.h>

typedef struct FloatFormat {
    int exponent_bits, fraction_bits;
    int padding;  // unused low bits
    int specials; // how many of the largest sizes are no numbers; -1 for the whole top exponent
} FloatFormat;

static const FloatFormat formats[PTX_TYPE_COUNT] = {
    [PTX_F64] = {11, 52, 0, -1}, [PTX_F32] = {8, 23, 0, -1}, [PTX_TF32] = {8, 10, 13, -1},
    [PTX_F16] = {5, 10, 0, -1},  [PTX_BF16] = {8, 7, 0, -1}, [PTX_E5M2] = {5, 2, 0, -1},
    [PTX_E4M3] = {4, 3, 0, 1},   [PTX_E3M2] = {3, 2, 0, 0},  [PTX_E2M3] = {2, 3, 0, 0},
    [PTX_E2M1] = {2, 1, 0, 0},
};

static u64 sign_bit(const FloatFormat *f) {
    return (u64)1 << (f->exponent_bits + f->fraction_bits);
}
static u64 least_normal(const FloatFormat *f) { return (u64)1 << f->fraction_bits; }
static int bias(const FloatFormat *f) { return (1 << (f->exponent_bits - 1)) - 1; }

static u64 largest_finite(const FloatFormat *f) {
    return sign_bit(f) - (f->specials < 0 ? least_normal(f) : (u64)f->specials) - 1;
}

// ue8m0 is a biased exponent alone: it has no sign, zero or infinity.
enum { SCALE_BIAS = 127, SCALE_NAN = 0xff };

static u64 round_to_scale(double value, u32 mode) {
    if (isnan(value)) return SCALE_NAN;
    int exponent = (int)(double_bits(fabs(value)) >> 52) - 1023 + SCALE_BIAS;
    exponent += mode_rounding(mode) == ROUND_UP && double_bits(value) << 12;
    return (u64)MIN(MAX(exponent, 0), mode & MODE_FINITE ? SCALE_NAN - 1 : SCALE_NAN);
}

double format_value(PtxType type, u64 bits) {
    if (type == PTX_F64) return double_of(bits);
    if (type == PTX_UE4M3) return format_value(PTX_E4M3, bits & 0x7f);
    if (type == PTX_UE8M0)
        return bits == SCALE_NAN ? NAN : double_of((1023 - SCALE_BIAS + bits) << 52);
    const FloatFormat *f = &formats[type];
    bits >>= f->padding;
    u64 size = bits & (sign_bit(f) - 1);
    double value;
    if (size > largest_finite(f)) {
        value = size % least_normal(f) ? NAN : INFINITY;
    } else {
        int exponent = MAX((int)(size >> f->fraction_bits), 1);
        u64 significand = size - ((u64)(exponent - 1) << f->fraction_bits);
        int scale = exponent - bias(f) - f->fraction_bits;
        value = (double)significand * double_of((u64)(1023 + scale) << 52);
    }
    return bits & sign_bit(f) ? -value : value;
}

static bool rounds_outward(Rounding rounding, bool negative) {
    return rounding == (negative ? ROUND_DOWN : ROUND_UP);
}

// `rest` is the dropped part, as a binary fraction of the last kept bit.
static bool rounds_up(Rounding rounding, bool negative, u64 kept, u64 rest) {
    const u64 half = (u64)1 << 63;
    if (rounding == ROUND_NEAREST) return rest > half || (rest == half && kept & 1);
    if (rounding == ROUND_AWAY) return rest >= half;
    return rest && rounds_outward(rounding, negative);
}

static u64 with_sign(const FloatFormat *f, bool negative, u64 size) {
    return ((negative ? sign_bit(f) : 0) | size) << f->padding;
}

// Rounds significand * 2^scale.
static u64 round_scaled(const FloatFormat *f, bool negative, u64 significand, int scale, u32 mode) {
    if (significand == 0) return with_sign(f, negative, 0);
    int zeros = __builtin_clzll(significand), exponent = scale + 63 - zeros + bias(f);
    significand <<= zeros;
    bool flushes = mode & MODE_FTZ && exponent < 1;
    int dropped = 63 - f->fraction_bits + (flushes ? 0 : MAX(1 - exponent, 0));
    u64 kept = dropped < 64 ? significand >> dropped : 0;
    u64 rest = dropped <= 64 ? significand << (64 - dropped) : 1;
    Rounding rounding = mode_rounding(mode);
    u64 size = ((u64)MAX(exponent - 1, 0) << f->fraction_bits) + kept +
               rounds_up(rounding, negative, kept, rest);
    if (flushes) size = exponent == 0 && size == 2 * least_normal(f) ? least_normal(f) : 0;
    if (size > largest_finite(f)) {
        bool infinite = rounding == ROUND_NEAREST || rounding == ROUND_AWAY ||
                        rounds_outward(rounding, negative);
        size = largest_finite(f) + (infinite && !(mode & MODE_FINITE));
    }
    return with_sign(f, negative, size);
}

u64 format_round(PtxType type, double value, u32 mode) {
    const FloatFormat *f = &formats[type];
    bool negative = signbit(value);
    if (type == PTX_UE8M0) return round_to_scale(value, mode);
    if (isnan(value)) return format_nan(type);
    if (isinf(value)) return with_sign(f, negative, largest_finite(f) + !(mode & MODE_FINITE));
    u64 size = double_bits(fabs(value));
    int exponent = MAX((int)(size >> 52), 1);
    return round_scaled(f, negative, size - ((u64)(exponent - 1) << 52), exponent - 1075, mode);
}

u64 format_round_randomly(PtxType type, double value, u32 mode, double fraction) {
    const FloatFormat *f = &formats[type];
    int exponent = MAX((int)(double_bits(fabs(value)) >> 52) - 1023, 1 - bias(f));
    double unit = double_of((u64)(1023 + exponent - f->fraction_bits) << 52);
    return format_round(type, copysign(floor(fabs(value) / unit + fraction) * unit, value), mode);
}

u64 format_round_integer(PtxType type, bool negative, u64 magnitude, u32 mode) {
    return round_scaled(&formats[type], negative, magnitude, 0, mode);
}

u64 format_flush(PtxType type, u64 bits) {
    const FloatFormat *f = &formats[type];
    return (bits & (sign_bit(f) - 1)) < least_normal(f) ? bits & sign_bit(f) : bits;
}

u64 format_nan(PtxType type) {
    const FloatFormat *f = &formats[type];
    if (type == PTX_UE8M0) return SCALE_NAN;
    return type == PTX_F64 ? 0xfff8000000000000 : with_sign(f, false, sign_bit(f) - 1);
}

double format_limit(double value, u32 mode) {
    if (mode & MODE_SATURATE) return value > 0 ? MIN(value, 1) : 0;
    return mode & MODE_RELU && value <= 0 ? 0 : value;
}

float half_to_float(u16 bits) { return (float)format_value(PTX_F16, bits); }
u16 half_from_double(double value) { return (u16)format_round(PTX_F16, value, ROUND_NEAREST); }
float bfloat_to_float(u16 bits) { return float_of((u32)bits << 16); }
u16 bfloat_from_double(double value) { return (u16)format_round(PTX_BF16, value, ROUND_NEAREST); }
