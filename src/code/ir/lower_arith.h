// What the lowerings of arithmetic instructions share.
#pragma once
#include "code/ir/arithmetic.h"
#include "code/ir/lower.h"

// One word, two words or a predicate.
typedef struct Number {
    Operand lo, hi;
    bool wide;
} Number;

static inline Number number_word(Operand operand) { return (Number){operand, 0, false}; }
static inline Number number_pair(Number lo, Number hi) { return (Number){lo.lo, hi.lo, true}; }
static inline Number number_low(Number number) { return number_word(number.lo); }
static inline Number number_high(Number number) { return number_word(number.hi); }

// Sets of types.
#define TYPE_BIT(name) ((u64)1 << PTX_##name)
#define TYPES_SIGNED (TYPE_BIT(S16) | TYPE_BIT(S32) | TYPE_BIT(S64))
#define TYPES_INTEGER (TYPES_SIGNED | TYPE_BIT(U16) | TYPE_BIT(U32) | TYPE_BIT(U64))
#define TYPES_BITS (TYPE_BIT(B16) | TYPE_BIT(B32) | TYPE_BIT(B64))
#define TYPES_HALF (TYPE_BIT(F16) | TYPE_BIT(F16X2) | TYPE_BIT(BF16) | TYPE_BIT(BF16X2))
#define TYPES_FLOAT (TYPE_BIT(F32) | TYPE_BIT(F64))

static inline bool type_in(PtxType type, u64 set) { return set >> type & 1; }
static inline bool type_is_wide(PtxType type) { return ptx_type_bits(type) == 64; }

Number arith_source(Lower *lower, u32 index, PtxType type);
Number arith_extended(Lower *lower, u32 index, PtxType type); // fills a word by the type's sign
Number arith_target(Lower *lower, u32 index, PtxType type);
Number arith_constant(Lower *lower, u64 value, bool wide);
Number arith_word(Lower *lower, u32 value);
bool arith_is_constant(const Lower *lower, Number number, u64 *value);
Number arith_temporary(Lower *lower, bool wide);
Number arith_predicate(Lower *lower);
u32 arith_flag(Lower *lower, const char *qualifier, u32 flag); // the flag if present, else 0

// Appends an operation and returns its result.
Number arith_emit(Lower *lower, Op op, u32 mode, const Number *numbers, u32 count);
#define ARITH(lower, op, mode, ...)                                                                \
    arith_emit(lower, op, mode, (Number[]){__VA_ARGS__},                                           \
               sizeof((Number[]){__VA_ARGS__}) / sizeof(Number))
// The same, into a new word.
#define ARITH_WORD(lower, op, mode, ...)                                                           \
    ARITH(lower, op, mode, arith_temporary(lower, false), __VA_ARGS__)

Number arith_move(Lower *lower, Number d, Number a);
Number arith_select(Lower *lower, Number d, Number a, Number b, Number predicate);
// The low `bits` of a word, extended to all of it.
Number arith_extend(Lower *lower, Number a, u32 bits, bool is_signed);
// Element 0 or 1 of a word that holds two of `bits` each, and the way back.
Number arith_unpack(Lower *lower, Number a, u32 element, u32 bits, bool is_signed);
void arith_pack(Lower *lower, Number d, Number low, Number high, u32 bits);

// A 16-bit integer result is computed in a whole word, which arith_finish then cuts to size.
Number arith_start(Lower *lower, PtxType type);
void arith_finish(Lower *lower, Number result, PtxType type);

Number arith_shift_left(Lower *lower, Number d, Number a, u32 count);
Number arith_shift_right(Lower *lower, Number d, Number a, u32 count, bool is_signed);
Number arith_less(Lower *lower, Number a, Number b, bool is_signed);
Number arith_convert(Lower *lower, Number d, Number a, PtxType to, PtxType from, u32 mode);

// One way to lower an opcode. A table ends with an empty row.
typedef struct ArithForm {
    Opcode opcode;
    u64 types; // those allowed as the instruction's first
    u8 type_count, operand_count;
    void (*lower)(Lower *lower, PtxType type, u32 variant);
    u32 variant;
} ArithForm;

extern const ArithForm arith_integer_forms[], arith_bit_forms[], arith_compare_forms[],
    arith_float_forms[], arith_convert_forms[], arith_video_forms[];
