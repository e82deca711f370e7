// An arithmetic operation as the numeric check sees it: where its operands are, and when its result
// is a bad one (check/numeric/result.h). The vector handlers' `odd` lanes must include those.
#pragma once
#include "check/numeric/result.h"
#include "engine/cpu/lanes.h"

// Arithmetic makes a NaN or an infinity when its result ranks above all its operands.
typedef enum Rank { RANK_FINITE, RANK_INFINITE, RANK_NAN } Rank;

// Its top word, or 0 if the type has none.
static inline u32 infinity_of(PtxType type) {
    static const u32 infinities[PTX_TYPE_COUNT] = {[PTX_F16] = 0x7c00,
                                                   [PTX_BF16] = 0x7f80,
                                                   [PTX_TF32] = 0x7f800000,
                                                   [PTX_F32] = 0x7f800000,
                                                   [PTX_F64] = 0x7ff00000};
    return infinities[type];
}

// `top` is the word that holds the exponent. Integers, predicates and 8-bit formats rank as finite.
static inline Rank rank_of(PtxType type, u32 top) {
    u32 infinity = infinity_of(type), size = top & (infinity > UINT16_MAX ? INT32_MAX : INT16_MAX);
    return !infinity || size < infinity ? RANK_FINITE : size == infinity ? RANK_INFINITE : RANK_NAN;
}

// The marks that a value of this type has in that word.
static inline u32 marks_of(PtxType type) { return ptx_type_bits(type) == 16 ? 0xffff : 0xffff0000; }

typedef struct Formula {
    OriginKind kind; // of its bad results
    PtxType to, from;
    u32 first, words, count; // it has `count` operands of so many words, from source `first` on
} Formula;

// False if the operation has no bad results, and reads no floats.
bool formula_of(const Insn *insn, Formula *formula);

// The index of the source that holds an operand's exponent.
static inline u32 formula_top(const Formula *formula, u32 operand) {
    return formula->first + (operand + 1) * formula->words - 1;
}

// These take one lane's source words, and the last word of its result.
bool formula_goes_bad(const Formula *formula, const u32 *in, u32 top);
// Leaves out who computed it, and where.
BadResult formula_describe(const Formula *formula, const Insn *insn, const u32 *in, u32 top);
