// Integer arithmetic and bit operations for one lane.
#include "engine/cpu/operations/arith/scalar.h"

#include <stdlib.h>

static u32 saturated(i64 value) { return (u32)MAX(MIN(value, INT32_MAX), INT32_MIN); }

// PTX leaves division by zero open; an H100 gives all ones for quotient and remainder alike.
static u64 divide_unsigned(u64 a, u64 b, bool remainder) {
    if (b == 0) return UINT64_MAX;
    return remainder ? a % b : a / b;
}

static u64 divide_signed(i64 a, i64 b, bool remainder) {
    if (b == 0) return UINT64_MAX;
    if (b == -1) return remainder ? 0 : -(u64)a;
    return (u64)(remainder ? a % b : a / b);
}

static u32 dot(const u32 *in, u32 count, u32 mode) {
    u32 sum = in[2], bits = 32 / count;
    for (u32 i = 0; i < count; i++)
        sum += (u32)(scalar_extend(in[0] >> i * bits, bits, mode & MODE_SIGNED) *
                     scalar_extend(in[1] >> i * 8, 8, mode & MODE_SIGNED_B));
    return sum;
}

u64 scalar_integer(const Insn *insn, const u32 *in) {
    u32 a = in[0], b = in[1];
    i64 signed_a = (i32)a, signed_b = (i32)b;
    u64 x = scalar_wide(in), y = scalar_wide(in + 2);
    switch (insn->op) {
    case OP_ADD_32: return a + b;
    case OP_ADD_64: return x + y;
    case OP_SUB_32: return a - b;
    case OP_SUB_64: return x - y;
    case OP_ADD_CARRY: return (u64)a + (b ^ insn->mode) + (in[2] & 1);
    case OP_ADD_SATURATED: return saturated(signed_a + signed_b);
    case OP_SUB_SATURATED: return saturated(signed_a - signed_b);
    case OP_MUL_32:
    case OP_MUL_WIDE_U32: return (u64)a * b;
    case OP_MUL_64: return x * y;
    case OP_MAD_32: return a * b + in[2];
    case OP_MAD_64: return x * y + scalar_wide(in + 4);
    case OP_MUL_WIDE_S32: return (u64)(signed_a * signed_b);
    case OP_MAD_WIDE_U32: return (u64)a * b + y;
    case OP_MAD_WIDE_S32: return (u64)(signed_a * signed_b) + y;
    case OP_INDEX_U32: return x + ((u64)in[2] << insn->mode);
    case OP_INDEX_S32: return x + ((u64)(i64)(i32)in[2] << insn->mode);
    case OP_MUL_HIGH_U32: return (u64)a * b >> 32;
    case OP_MUL_HIGH_S32: return (u64)(signed_a * signed_b) >> 32;
    case OP_MUL_HIGH_U64: return (u64)((unsigned __int128)x * y >> 64);
    case OP_MUL_HIGH_S64: return (u64)((__int128)(i64)x * (i64)y >> 64);
    case OP_DIV_U32: return divide_unsigned(a, b, false);
    case OP_DIV_S32: return divide_signed(signed_a, signed_b, false);
    case OP_DIV_U64: return divide_unsigned(x, y, false);
    case OP_DIV_S64: return divide_signed((i64)x, (i64)y, false);
    case OP_REM_U32: return divide_unsigned(a, b, true);
    case OP_REM_S32: return divide_signed(signed_a, signed_b, true);
    case OP_REM_U64: return divide_unsigned(x, y, true);
    case OP_REM_S64: return divide_signed((i64)x, (i64)y, true);
    case OP_MIN_U32: return MIN(a, b);
    case OP_MIN_S32: return (u64)MIN(signed_a, signed_b);
    case OP_MAX_U32: return MAX(a, b);
    case OP_MAX_S32: return (u64)MAX(signed_a, signed_b);
    case OP_ABS_32: return (u64)llabs(signed_a);
    case OP_DOT_4: return dot(in, 4, insn->mode);
    case OP_DOT_2: return dot(in, 2, insn->mode);
    case OP_EQUAL_32: return scalar_answer(insn, a == b);
    case OP_EQUAL_64: return scalar_answer(insn, x == y);
    case OP_LESS_U32: return scalar_answer(insn, a < b);
    case OP_LESS_S32: return scalar_answer(insn, signed_a < signed_b);
    case OP_LESS_U64: return scalar_answer(insn, x < y);
    case OP_LESS_S64: return scalar_answer(insn, (i64)x < (i64)y);
    default: abort();
    }
}

static u64 shift_left(u64 value, u32 count) { return count < 64 ? value << count : 0; }
static u64 shift_right(u64 value, u32 count) { return count < 64 ? value >> count : 0; }
static u64 shift_signed(i64 value, u32 count) { return (u64)(value >> MIN(count, 63)); }
static u64 low_ones(u32 count) { return shift_left(1, count) - 1; }
static u32 limited(u32 count, u32 mode) { return mode & MODE_CLAMP ? MIN(count, 32) : count % 32; }

static u32 permute(u64 bytes, u32 selectors) {
    u32 result = 0;
    for (u32 i = 0; i < 4; i++) {
        u32 selector = selectors >> i * 4, byte = (u8)(bytes >> selector % 8 * 8);
        if (selector & 8) byte = byte & 0x80 ? 0xff : 0;
        result |= byte << i * 8;
    }
    return result;
}

static u32 reverse(u32 value) {
    u32 result = 0;
    for (u32 i = 0; i < 32; i++) result |= (value >> i & 1) << (31 - i);
    return result;
}

static u64 extract(u64 value, u32 width, u32 start, u32 length, bool is_signed) {
    if (length == 0) return 0;
    i64 whole = scalar_extend(value, width, is_signed);
    u64 field = is_signed ? shift_signed(whole, start) : shift_right((u64)whole, start);
    return (u64)scalar_extend(field, MIN(length, 64), is_signed);
}

static u64 insert(u64 field, u64 base, u32 start, u32 length) {
    u64 mask = shift_left(low_ones(length), start);
    return (shift_left(field, start) & mask) | (base & ~mask);
}

// fns: the position of the offset-th set bit, counting up or down from `base`.
static u32 find_nth(u32 mask, u32 base, i32 offset) {
    if (offset == 0) return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
    i64 left = llabs(offset);
    for (u32 bit = base; bit<32; bit += offset> 0 ? 1 : UINT32_MAX)
        if (mask >> bit & 1 && --left == 0) return bit;
    return UINT32_MAX;
}

u64 scalar_bits(const Insn *insn, const u32 *in) {
    u32 a = in[0], b = in[1], c = in[2], mode = insn->mode;
    u64 x = scalar_wide(in), y = scalar_wide(in + 2);
    switch (insn->op) {
    case OP_AND_32:
    case OP_AND_PREDICATE: return a & b;
    case OP_AND_64: return x & y;
    case OP_OR_32:
    case OP_OR_PREDICATE: return a | b;
    case OP_OR_64: return x | y;
    case OP_XOR_32:
    case OP_XOR_PREDICATE: return a ^ b;
    case OP_XOR_64: return x ^ y;
    case OP_SELECT_32: return c ? a : b;
    case OP_SELECT_64: return in[4] ? x : y;
    case OP_SHL_32: return shift_left(a, b);
    case OP_SHR_U32: return shift_right(a, b);
    case OP_SHR_S32: return shift_signed((i32)a, b);
    case OP_SHL_64: return shift_left(x, c);
    case OP_SHR_U64: return shift_right(x, c);
    case OP_SHR_S64: return shift_signed((i64)x, c);
    case OP_SHL_32_BY:
    case OP_SHL_WIDE_U32_BY: return shift_left(a, mode);
    case OP_SHR_U32_BY: return shift_right(a, mode);
    case OP_SHR_S32_BY: return shift_signed((i32)a, mode);
    case OP_SHL_64_BY: return shift_left(x, mode);
    case OP_SHR_U64_BY: return shift_right(x, mode);
    case OP_SHR_S64_BY: return shift_signed((i64)x, mode);
    case OP_SHL_WIDE_S32_BY: return shift_left((u64)(i64)(i32)a, mode);
    case OP_SIGN_EXTEND_BY: return (u64)scalar_extend(a, 32 - mode, true);
    case OP_FUNNEL_LEFT: return x << limited(c, mode) >> 32;
    case OP_FUNNEL_RIGHT: return x >> limited(c, mode);
    case OP_PERMUTE: return permute(x, c);
    case OP_REVERSE: return reverse(a);
    case OP_EXTRACT_32: return extract(a, 32, (u8)b, (u8)c, mode & MODE_SIGNED);
    case OP_EXTRACT_64: return extract(x, 64, (u8)c, (u8)in[3], mode & MODE_SIGNED);
    case OP_INSERT_32: return insert(a, b, (u8)c, (u8)in[3]);
    case OP_INSERT_64: return insert(x, y, (u8)in[4], (u8)in[5]);
    case OP_EXTEND: return extract(a, 32, 0, limited(b, mode), mode & MODE_SIGNED);
    case OP_BIT_MASK: return low_ones(limited(b, mode)) << limited(a, mode);
    case OP_COUNT_ONES: return (u64)__builtin_popcount(a);
    case OP_LEADING_ZEROS_32: return a ? (u64)__builtin_clz(a) : 32;
    case OP_LEADING_ZEROS_64: return x ? (u64)__builtin_clzll(x) : 64;
    case OP_FIND_NTH: return find_nth(a, b, (i32)c);
    default: abort();
    }
}
