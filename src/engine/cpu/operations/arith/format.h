// Reads and rounds to every floating-point format of PTX, in software.
#pragma once
#include "code/ir/arithmetic.h"

#include <string.h>

// `type` is any floating-point one that is not packed. ue4m3 can only be read.
double format_value(PtxType type, u64 bits);
// The bits nearest to a value. Of the mode, the rounding, MODE_FTZ and MODE_FINITE apply.
u64 format_round(PtxType type, double value, u32 mode);
// Adds a fraction of the result's last bit to the value's size, and cuts off the rest.
u64 format_round_randomly(PtxType type, double value, u32 mode, double fraction);
u64 format_round_integer(PtxType type, bool negative, u64 magnitude, u32 mode);
u64 format_flush(PtxType type, u64 bits); // a subnormal becomes the zero of its sign
u64 format_nan(PtxType type);             // the one that the hardware makes

// MODE_SATURATE and MODE_RELU.
double format_limit(double value, u32 mode);

static inline float float_of(u32 bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline u32 float_bits(float value) {
    u32 bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double double_of(u64 bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline u64 double_bits(double value) {
    u64 bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}
