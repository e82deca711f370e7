// PTX ISA, "atom". A vector or a packed type is combined element by element.
#include "engine/cpu/access/combine.h"

#include "engine/cpu/operations/arith/format.h"

#include <math.h>

static u64 combine_integers(Combine how, bool is_signed, u32 bits, u64 old, u64 operand) {
    u64 flip = is_signed ? UINT64_C(1) << (bits - 1) : 0;
    switch (how) {
    case COMBINE_ADD: return old + operand;
    case COMBINE_MIN: return MIN(old ^ flip, operand ^ flip) ^ flip;
    case COMBINE_MAX: return MAX(old ^ flip, operand ^ flip) ^ flip;
    case COMBINE_AND: return old & operand;
    case COMBINE_OR: return old | operand;
    case COMBINE_XOR: return old ^ operand;
    case COMBINE_INC: return old >= operand ? 0 : old + 1;
    default: return !old || old > operand ? operand : old - 1;
    }
}

static u32 flushed(u32 bits) { return bits & 0x7f800000 ? bits : bits & 0x80000000; }

static u32 add_f32(bool flush, u32 a, u32 b) {
    float sum = flush ? float_of(flushed(a)) + float_of(flushed(b)) : float_of(a) + float_of(b);
    if (isnan(sum)) return (u32)format_nan(PTX_F32);
    return flush ? flushed(float_bits(sum)) : float_bits(sum);
}

static u64 combine_floats(Combine how, PtxType type, u64 old, u64 operand) {
    double a = format_value(type, old), b = format_value(type, operand);
    double result = how == COMBINE_ADD ? a + b : how == COMBINE_MIN ? fmin(a, b) : fmax(a, b);
    if (type == PTX_F64) return double_bits(result);
    return isnan(result) ? format_nan(type) : format_round(type, result, ROUND_NEAREST);
}

void combine(const Site *site, bool global, u32 *value, const u32 *operand) {
    if (site->type == PTX_F32 && site->size == 4 && site->combine == COMBINE_ADD) {
        *value = add_f32(global, *value, *operand);
        return;
    }
    PtxType type = ptx_type_element(site->type);
    if (site->combine == COMBINE_EXCHANGE) {
        memcpy(value, operand, site->size);
        return;
    }
    u32 bits = ptx_type_bits(type);
    for (u32 at = 0; at < site->size; at += bits / 8) {
        u32 word = at / 4, shift = at % 4 * 8;
        u64 kept = UINT64_MAX >> (64 - bits), a = value[word] >> shift, b = operand[word] >> shift;
        if (bits == 64) a |= (u64)value[word + 1] << 32, b |= (u64)operand[word + 1] << 32;
        a &= kept, b &= kept;
        if (type == PTX_F32 && site->combine == COMBINE_ADD)
            a = add_f32(global, (u32)a, (u32)b);
        else if (ptx_type_is_float(type))
            a = combine_floats(site->combine, type, a, b);
        else
            a = combine_integers(site->combine, ptx_type_is_signed(type), bits, a, b) & kept;
        value[word] = (value[word] & ~(u32)(kept << shift)) | (u32)(a << shift);
        if (bits == 64) value[word + 1] = (u32)(a >> 32);
    }
}
