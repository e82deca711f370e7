// Each operation for one lane. This is the definition that the vector handlers are tested against,
// and what they fall back on for rare inputs.
#pragma once
#include "code/ir/arithmetic.h"
#include "engine/cpu/lanes.h"

// `in` holds the source words; a predicate is 0 or 1. The second result word goes in the high half.
typedef u64 Scalar(const Insn *insn, const u32 *in);
Scalar scalar_integer, scalar_bits, scalar_f32, scalar_f64, scalar_f16, scalar_convert,
    scalar_video;

// The handler that runs any of them.
const Insn *scalar_run(Lanes *lanes, const Insn *insn);

double scalar_whole(double value, Rounding rounding); // rounds to a whole number

static inline u64 scalar_wide(const u32 *in) { return (u64)in[1] << 32 | in[0]; }

// The low `bits` (1 to 64) of a value, extended to 64.
static inline i64 scalar_extend(u64 value, u32 bits, bool is_signed) {
    u64 top = value << (64 - bits);
    return is_signed ? (i64)top >> (64 - bits) : (i64)(top >> (64 - bits));
}

static inline bool scalar_answer(const Insn *insn, bool truth) {
    return truth != !!(insn->mode & MODE_INVERT);
}
