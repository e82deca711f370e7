// PTX ISA, "atom". A vector or a packed type is combined element by element.
#include "engine/cpu/access/combine.h"

#include "check/numeric/result.h"
#include "engine/cpu/operations/arith/format.h"
#include "engine/cpu/operations/arith/half.h"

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

// The commonest atomics have loops of their own.
typedef enum Sum { SUM_NONE, SUM_INTEGER, SUM_F16, SUM_F32, SUM_F64 } Sum;

ALWAYS_INLINE u64 lane_of(const u32 *const words[2], u32 lane, u32 size) {
    return size == 8   ? (u64)words[1][lane] << 32 | words[0][lane]
           : size == 2 ? (u16)words[0][lane]
                       : words[0][lane];
}

// False if the result may not be finite.
ALWAYS_INLINE bool combine_lane(const Update *update, u32 lane, u32 size, Sum sum, u64 *value) {
    const Site *site = update->site;
    u64 operand = lane_of(update->operands, lane, size);
    switch (sum) {
    case SUM_INTEGER: *value = (*value + operand) & UINT64_MAX >> (64 - size * 8); return true;
    case SUM_F16: return half_add_finite((u16)*value, (u16)operand, value);
    case SUM_F32:
        *value = add_f32(update->global, (u32)*value, (u32)operand);
        return !marks_borne_out(0xffff0000, (u32)*value);
    case SUM_F64:
        *value = double_bits(double_of(*value) + double_of(operand));
        return !marks_borne_out(0xffff0000, (u32)(*value >> 32));
    default: break;
    }
    if (site->combine >= COMBINE_EXCHANGE) {
        if (!update->expected[0] || *value == lane_of(update->expected, lane, size))
            *value = operand;
    } else {
        u32 words[2] = {(u32)*value, (u32)(*value >> 32)};
        combine(site, update->global, words, (u32[]){(u32)operand, (u32)(operand >> 32)});
        *value = (u64)words[1] << 32 | words[0];
    }
    u32 watched = site->type == PTX_F32 || site->type == PTX_F64 ? 0xffff0000 : UINT32_MAX;
    return !ptx_type_is_float(site->type) ||
           !(marks_borne_out(watched, (u32)*value) | marks_borne_out(watched, (u32)(*value >> 32)));
}

#define BY_WIDTH(size, work) ((size) == 2 ? work(u16) : (size) == 4 ? work(u32) : work(u64))
#define LOAD(Type) __atomic_load_n((Type *)at, __ATOMIC_ACQUIRE)
#define STORE(Type) __atomic_store_n((Type *)at, (Type)value, __ATOMIC_RELEASE)
#define SWAP(Type)                                                                                 \
    __atomic_compare_exchange_n((Type *)at, &(Type){(Type)before}, (Type)value, false,             \
                                __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

// Neighbouring lanes with one address change memory once, together.
ALWAYS_INLINE u32 combine_runs(Update *shared, u32 lanes, u32 size, Sum sum, bool fetches) {
    const Update own = *shared, *update = &own;
    u64 changed = 0;
    if (update->contended)
        FOR_EACH_BIT (lane, lanes) __builtin_prefetch(update->data + update->offsets[lane], 1);
    while (lanes) {
        u32 offset = update->offsets[lowest_bit(lanes)], rest = lanes;
        u8 *at = update->data + offset;
        u64 before = BY_WIDTH(size, LOAD), value = before, flips = 0;
        do {
            u32 lane = lowest_bit(rest);
            u64 next = value;
            if (UNLIKELY(!combine_lane(update, lane, size, sum, &next))) break;
            if (fetches) update->old[0][lane] = (u32)value;
            if (fetches && size == 8) update->old[1][lane] = (u32)(value >> 32);
            if (size == 4 && (sum == SUM_INTEGER || sum == SUM_NONE)) flips |= value ^ next;
            value = next;
            rest &= rest - 1;
        } while (rest && update->offsets[lowest_bit(rest)] == offset);
        if (UNLIKELY(rest == lanes)) break;
        if (!update->contended)
            BY_WIDTH(size, STORE);
        else if (!BY_WIDTH(size, SWAP))
            continue;
        changed |= flips;
        lanes = rest;
    }
    shared->flipped |= changed >> 31 & 1;
    return lanes;
}

ALWAYS_INLINE u32 combine_all(Update *update, u32 lanes, u32 size, Sum sum) {
    return update->old[0] ? combine_runs(update, lanes, size, sum, true)
                          : combine_runs(update, lanes, size, sum, false);
}

// Without this, x86's prefetch only reads, and the swap must then ask for the line again.
#if defined(__x86_64__)
__attribute__((target("prfchw")))
#endif
u32 combine_lanes(Update *update, u32 lanes) {
    const Site *site = update->site;
    if (site->combine == COMBINE_ADD && site->size * 8 == ptx_type_bits(site->type)) {
        switch (site->type) {
        case PTX_U32:
        case PTX_S32: return combine_all(update, lanes, 4, SUM_INTEGER);
        case PTX_U64: return combine_all(update, lanes, 8, SUM_INTEGER);
        case PTX_F16: return combine_all(update, lanes, 2, SUM_F16);
        case PTX_F32: return combine_all(update, lanes, 4, SUM_F32);
        case PTX_F64: return combine_all(update, lanes, 8, SUM_F64);
        default: break;
        }
    }
    return site->size == 4 ? combine_all(update, lanes, 4, SUM_NONE)
                           : combine_all(update, lanes, site->size, SUM_NONE);
}
