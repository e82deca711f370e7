// The modes and details of the arithmetic operations of ops.def.
#pragma once
#include "code/ptx/ptx.h"

typedef enum Rounding { ROUND_NEAREST, ROUND_ZERO, ROUND_DOWN, ROUND_UP, ROUND_AWAY } Rounding;

enum {
    MODE_ROUNDING = 7,       // holds a Rounding
    MODE_FTZ = 1 << 3,       // subnormal sources and results become zero
    MODE_SATURATE = 1 << 4,  // to [0, 1]
    MODE_RELU = 1 << 5,      // negative results become zero
    MODE_FINITE = 1 << 6,    // overflow gives the largest finite number
    MODE_INTEGRAL = 1 << 7,  // round to a whole number
    MODE_NAN = 1 << 8,       // min and max pass a NaN on
    MODE_XORSIGN = 1 << 9,   // min and max compare magnitudes and multiply the signs
    MODE_BFLOAT = 1 << 10,   // an F16 operation works on bf16
    MODE_SIGNED = 1 << 11,   // the first source is signed
    MODE_SIGNED_B = 1 << 12, // the second is
    MODE_CLAMP = 1 << 13,    // a bit count is limited to 32 and does not wrap
    MODE_INVERT = 1 << 14,   // a comparison gives the opposite
    MODE_FROM_SHIFT = 16,    // a conversion's two PtxTypes
    MODE_TO_SHIFT = 24,
};

static inline Rounding mode_rounding(u32 mode) { return (Rounding)(mode & MODE_ROUNDING); }
static inline PtxType mode_from(u32 mode) { return (PtxType)(mode >> MODE_FROM_SHIFT & 0xff); }
static inline PtxType mode_to(u32 mode) { return (PtxType)(mode >> MODE_TO_SHIFT); }
static inline u32 mode_converting(PtxType to, PtxType from) {
    return (u32)to << MODE_TO_SHIFT | (u32)from << MODE_FROM_SHIFT;
}

// What the sources of an OP_MATH_RESULT after the first tell of the function's arguments.
typedef enum MathOperands {
    MATH_CALLED,        // they are the arguments, and the function was not inlined
    MATH_ARGUMENTS,     // they are the arguments
    MATH_POWER_OF_TWO,  // the size of the result's exponent
    MATH_NEGATIVE_BASE, // nothing, but the first argument is negative
    MATH_INNER_STEP,    // of another operation: it is not judged, since a later one is
} MathOperands;

// The detail of OP_MATH_RESULT, and of the OP_EX2 in expf, whose second source is its argument.
typedef struct MathCall {
    const char *name;
    MathOperands operands;
} MathCall;

typedef enum VideoOp {
    VIDEO_NONE,
    VIDEO_ADD,
    VIDEO_MIN,
    VIDEO_MAX,
    VIDEO_SUB,
    VIDEO_ABSDIFF,
    VIDEO_AVERAGE,
    VIDEO_SHL,
    VIDEO_SHR,
    VIDEO_EQ,
    VIDEO_NE,
    VIDEO_LT,
    VIDEO_LE,
    VIDEO_GT,
    VIDEO_GE,
} VideoOp;

// The part of an operand that a video instruction uses.
typedef struct VideoPart {
    u8 bits;
    u8 index[4]; // of each element, counted in `bits`; a packed source counts through a, then b
    bool is_signed, negated;
} VideoPart;

typedef struct Video {
    VideoOp op, second; // the second combines the result with c
    VideoPart d, a, b, c;
    u8 written; // mask of the elements of a packed result
    u8 scale;   // vmad shifts its result right by this
    bool saturate, clamp, plus_one;
} Video;
