// mov, and the instructions that convert and test addresses.
#include "code/ir/builder.h"

static PtxType bits_type(Lower *lower, u32 bits) {
    switch (bits) {
    case 8: return PTX_B8;
    case 16: return PTX_B16;
    case 32: return PTX_B32;
    case 64: return PTX_B64;
    case 128: return PTX_B128;
    default: lower_refuse(lower); return PTX_B8;
    }
}

// A vector on either side holds the parts of the other, unless the instruction has .v2 or .v4.
static PtxType element_type(Lower *lower, const PtxOperand *operand, PtxType type, bool whole) {
    u32 count = lower_element_count(operand), bits = ptx_type_bits(type);
    if (!count || count > 4 || (whole && bits * count > 128)) lower_refuse(lower);
    if (lower->refusal) return PTX_B8;
    return count == 1 || whole ? type : bits_type(lower, bits / count);
}

static void lower_mov(Lower *lower) {
    PtxType type = lower_type(lower, 0);
    const PtxOperand *target = lower_operand(lower, 0), *source = lower_operand(lower, 1);
    if (type == PTX_PRED) {
        Operand value = lower_source(lower, source, type).lo;
        EMIT(lower, OP_PREDICATE_MOVE, 1, lower_target(lower, target, type).lo, value);
        return;
    }
    bool whole = lower->decoded->count > 1;
    PtxType from = element_type(lower, source, type, whole);
    PtxType to = element_type(lower, target, type, whole);
    if (whole && lower_element_count(source) != lower_element_count(target)) lower_refuse(lower);
    if (lower->refusal) return;
    Operand words[MOST_ACCESS_WORDS];
    u32 count = lower_pack(lower, source, from, words);
    if (ptx_type_bits(type) == 16 && source->kind == PTX_OPERAND_REG &&
        lower_register_bits(lower, source) == 16 && lower_register_bits(lower, target) == 16) {
        EMIT(lower, OP_MOVE, 1, lower_target(lower, target, type).lo, words[0]);
        return;
    }
    if (whole) // the two sides may share registers
        for (u32 i = 0; i < count; i++) words[i] = lower_unary(lower, OP_MOVE, 0, words[i]);
    lower_unpack(lower, target, to, words, 0);
}

static Operand with_constant(Lower *lower, Op op, Operand a, u32 b) {
    return lower_operation(lower, op, 0, a, lower_constant(lower, b));
}

static void assign(Lower *lower, PtxType type, Value value) {
    Value target = lower_target(lower, lower_operand(lower, 0), type);
    EMIT(lower, OP_MOVE, 1, target.lo, value.lo);
    if (ptx_type_bits(type) == 64) EMIT(lower, OP_MOVE, 1, target.hi, value.hi);
}

// Only a shared address differs from its generic form.
static void lower_cvta(Lower *lower) {
    bool to_space = lower_is(lower, OPCODE_CVTA_TO);
    PtxType type = lower_type(lower, 0);
    PtxSpace space = lower->decoded->space;
    Value value = lower_source(lower, lower_operand(lower, 1), type);
    if (ptx_type_bits(type) != 64 && (space != PTX_SHARED || !to_space)) lower_refuse(lower);
    if (space == PTX_SHARED && to_space) {
        value.lo = with_constant(lower, OP_SUB_32, value.lo, WINDOW_MIDDLE);
        value.hi = lower_constant(lower, 0);
    } else if (space == PTX_SHARED) {
        value.lo = with_constant(lower, OP_ADD_32, value.lo, WINDOW_MIDDLE);
        value.hi = operand_at(BANK_BLOCK, BLOCK_SHARED_WINDOW);
    } else if (space == PTX_PARAM && !to_space) {
        value.hi = lower_param_window(lower, value.hi);
    }
    assign(lower, type, value);
}

static Operand equals(Lower *lower, Operand a, Operand b) {
    Operand result = lower_temporary_predicate(lower);
    EMIT(lower, OP_EQUAL_32, 1, result, a, b);
    return result;
}

// The rank of the block that a shared address, or the low word of a generic one, lies in.
static Operand rank_of(Lower *lower, Operand address) {
    Operand field = with_constant(
        lower, OP_AND_32, lower_unary(lower, OP_SHR_U32_BY, SHARED_RANK_SHIFT, address), 63);
    Operand rank = lower_temporary(lower), own = lower_cluster_rank(lower);
    Operand is_near = lower_temporary_predicate(lower);
    EMIT(lower, OP_LESS_U32, 1, is_near, field, lower_constant(lower, SHARED_RANK_BIAS));
    EMIT(lower, OP_SELECT_32, 1, rank, lower_operation(lower, OP_OR_32, 0, own, field),
         with_constant(lower, OP_SUB_32, field, SHARED_RANK_BIAS), is_near);
    return rank;
}

static void lower_isspacep(Lower *lower) {
    bool any_block = lower->decoded->effects & EFFECT_ANY_BLOCK;
    PtxSpace space = lower->decoded->space;
    u32 window = space == PTX_SHARED  ? WINDOW_SHARED
                 : space == PTX_LOCAL ? WINDOW_LOCAL
                 : space == PTX_PARAM ? WINDOW_PARAM
                                      : 0;
    if (space == PTX_CONST || space == PTX_GENERIC) lower_refuse(lower);
    Value address = lower_source(lower, lower_operand(lower, 1), PTX_U64);
    Operand top = with_constant(lower, OP_AND_32, address.hi, ~(u32)WINDOW_NAME_MASK);
    Operand inside = equals(lower, top, lower_constant(lower, window));
    Operand target = lower_target(lower, lower_operand(lower, 0), PTX_PRED).lo;
    Operand also = inside;
    if (space == PTX_SHARED && !any_block)
        also = equals(lower, rank_of(lower, address.lo), lower_cluster_rank(lower));
    EMIT(lower, OP_AND_PREDICATE, 1, target, inside, also);
}

static void lower_mapa(Lower *lower) {
    PtxType type = lower_type(lower, 0);
    Value address = lower_source(lower, lower_operand(lower, 1), type);
    Operand field =
        lower_unary(lower, OP_SHL_32_BY, SHARED_RANK_SHIFT,
                    with_constant(lower, OP_ADD_32, lower_word(lower, 2), SHARED_RANK_BIAS));
    Operand rest = with_constant(lower, OP_AND_32, address.lo, ~(u32)SHARED_RANK_MASK);
    address.lo = lower_operation(lower, OP_OR_32, 0, rest, field);
    assign(lower, type, address);
}

static void lower_getctarank(Lower *lower) {
    Value address = lower_source(lower, lower_operand(lower, 1), lower_type(lower, 0));
    assign(lower, PTX_U32, (Value){rank_of(lower, address.lo), 0});
}

Lowering *const move_lowerings[OPCODE_COUNT] = {
    [OPCODE_MOV] = lower_mov,      [OPCODE_CVTA] = lower_cvta,
    [OPCODE_CVTA_TO] = lower_cvta, [OPCODE_ISSPACEP] = lower_isspacep,
    [OPCODE_MAPA] = lower_mapa,    [OPCODE_GETCTARANK] = lower_getctarank,
};
