#include "engine/cpu/operations/arith/formula.h"

#include "engine/cpu/operations/arith/format.h"
#include "engine/cpu/operations/arith/scalar.h"

#include <math.h>

static bool on_floats(const Insn *insn, PtxType to, PtxType from, u32 words, Formula *formula) {
    const MathCall *call = insn->detail;
    if (call && call->operands == MATH_INNER_STEP) return false;
    u32 first = call != NULL; // its arguments follow the value
    *formula = (Formula){ORIGIN_NOT_FINITE,
                         op_has(insn->op, TRAIT_COMPARES) ? PTX_PRED : to,
                         from,
                         first,
                         words,
                         (insn->source_count - first) / words};
    return !ptx_type_is_float(from) || ptx_type_bits(from) > 8;
}

static bool on_integers(OriginKind kind, PtxType type, Formula *formula) {
    *formula = (Formula){kind, type, type, 0, ptx_type_bits(type) / 32, 2};
    return true;
}

bool formula_of(const Insn *insn, Formula *formula) {
    PtxType half = insn->mode & MODE_BFLOAT ? PTX_BF16 : PTX_F16, from = mode_from(insn->mode);
    switch (op_info[insn->op].family) {
    case FAMILY_F32:
    case FAMILY_FUNCTION: return on_floats(insn, PTX_F32, PTX_F32, 1, formula);
    case FAMILY_F64: return on_floats(insn, PTX_F64, PTX_F64, MIN(insn->source_count, 2), formula);
    case FAMILY_F16: return on_floats(insn, half, half, 1, formula);
    case FAMILY_CONVERT:
        return on_floats(insn, mode_to(insn->mode), from, ptx_type_bits(from) > 32 ? 2 : 1,
                         formula);
    default: break;
    }
    switch (insn->op) {
    case OP_DIV_U32:
    case OP_REM_U32: return on_integers(ORIGIN_QUOTIENT, PTX_U32, formula);
    case OP_DIV_S32:
    case OP_REM_S32: return on_integers(ORIGIN_QUOTIENT, PTX_S32, formula);
    case OP_DIV_U64:
    case OP_REM_U64: return on_integers(ORIGIN_QUOTIENT, PTX_U64, formula);
    case OP_DIV_S64:
    case OP_REM_S64: return on_integers(ORIGIN_QUOTIENT, PTX_S64, formula);
    case OP_SHL_32:
    case OP_SHR_U32: return on_integers(ORIGIN_SHIFT, PTX_U32, formula);
    case OP_SHR_S32: return on_integers(ORIGIN_SHIFT, PTX_S32, formula);
    case OP_SHL_64:
    case OP_SHR_U64: return on_integers(ORIGIN_SHIFT, PTX_U64, formula);
    case OP_SHR_S64: return on_integers(ORIGIN_SHIFT, PTX_S64, formula);
    default: return false;
    }
}

static u64 operand_bits(const Formula *formula, const u32 *in, u32 operand) {
    in += formula->first + operand * formula->words;
    return formula->words == 2 ? scalar_wide(in) : *in;
}

bool formula_goes_bad(const Formula *formula, const u32 *in, u32 top) {
    if (formula->kind == ORIGIN_QUOTIENT) return !operand_bits(formula, in, 1);
    if (formula->kind == ORIGIN_SHIFT) return in[formula->words] >= 32 * formula->words;
    Rank rank = rank_of(formula->to, top);
    for (u32 i = 0; rank && i < formula->count; i++)
        if (rank_of(formula->from, in[formula_top(formula, i)]) >= rank) return false;
    return rank;
}

static double operand_value(const Formula *formula, const u32 *in, u32 operand) {
    PtxType type = formula->from;
    u64 bits = operand_bits(formula, in, operand);
    if (ptx_type_is_float(type))
        return format_value(type, type == PTX_F64 && formula->words == 1 ? bits << 32 : bits);
    return ptx_type_is_signed(type) ? (double)scalar_extend(bits, ptx_type_bits(type), true)
                                    : (double)bits;
}

BadResult formula_describe(const Formula *formula, const Insn *insn, const u32 *in, u32 top) {
    BadResult result = {.kind = formula->kind, .op = insn->op, .type = formula->to};
    if (formula->kind != ORIGIN_NOT_FINITE) {
        result.integer = operand_bits(formula, in, 0);
        result.count = in[formula->words];
        return result;
    }
    result.call = insn->detail;
    result.operand_count = formula->count;
    for (u32 i = 0; i < formula->count; i++) result.operands[i] = operand_value(formula, in, i);
    result.value = format_value(formula->to, formula->to == PTX_F64 ? (u64)top << 32 : top);
    return result;
}
