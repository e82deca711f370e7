// Chooses the handlers of the arithmetic operations, and runs the scalar ones.
#include "engine/cpu/operations/arith/arith.h"
#include "engine/cpu/operations/arith/formula.h"
#include "engine/cpu/operations/arith/rounding.h"
#include "engine/cpu/operations/arith/scalar.h"
#include "engine/cpu/simd.h"

SIMD_HANDLERS(integer_handlers);
SIMD_HANDLERS(bit_handlers);
SIMD_HANDLERS(float_handlers);
SIMD_HANDLERS(convert_handlers);
SIMD_HANDLERS(function_handlers);

enum { MOST_SOURCES = 6 };

static Scalar *const scalars[FAMILY_COUNT] = {
    [FAMILY_INTEGER] = scalar_integer, [FAMILY_BITS] = scalar_bits,
    [FAMILY_F32] = scalar_f32,         [FAMILY_F64] = scalar_f64,
    [FAMILY_F16] = scalar_f16,         [FAMILY_CONVERT] = scalar_convert,
    [FAMILY_VIDEO] = scalar_video,
};

static void gather(const Lanes *lanes, const Insn *insn, u32 in[][MOST_SOURCES]) {
    for (u32 i = 0; i < insn->source_count; i++) {
        Operand source = insn->arg[insn->result_count + i];
        if (operand_is_predicate(source)) {
            FOR_ALL_LANES (lane) in[lane][i] = lanes_predicate(lanes, source) >> lane & 1;
        } else {
            const u32 *words = lanes_source(lanes, source);
            FOR_ALL_LANES (lane) in[lane][i] = words[lane];
        }
    }
}

static void scatter(Lanes *lanes, const Insn *insn, const u64 *out) {
    if (operand_is_predicate(insn->arg[0])) {
        u32 truth = 0;
        FOR_EACH_LANE (lane, lanes->active) truth |= (u32)(out[lane] & 1) << lane;
        lanes_set_predicate(lanes, insn->arg[0], truth);
        return;
    }
    for (u32 i = 0; i < insn->result_count; i++) {
        u32 *words = lanes_result(lanes, insn->arg[i]);
        FOR_EACH_LANE (lane, lanes->active) words[lane] = (u32)(i ? out[lane] >> 32 : out[lane]);
    }
}

static bool has_bad_result(const Lanes *lanes, const Insn *insn, u32 in[][MOST_SOURCES],
                           const u64 *out) {
    Formula formula;
    if (!formula_of(insn, &formula)) return false;
    FOR_EACH_LANE (lane, lanes->active)
        if (formula_goes_bad(&formula, in[lane], (u32)(out[lane] >> (insn->result_count - 1) * 32)))
            return true;
    return false;
}

const Insn *scalar_run(Lanes *lanes, const Insn *insn) {
    u32 in[WARP_SIZE][MOST_SOURCES] = {0};
    u64 out[WARP_SIZE] = {0};
    Scalar *scalar = scalars[op_info[insn->op].family];
    bool directed = (scalar == scalar_f32 || scalar == scalar_f64) && mode_rounding(insn->mode);
    gather(lanes, insn, in);
    if (directed) rounding_set(mode_rounding(insn->mode));
    FOR_EACH_LANE (lane, lanes->active) out[lane] = scalar(insn, in[lane]);
    if (directed) rounding_set(ROUND_NEAREST);
    if (lanes->watches && has_bad_result(lanes, insn, in, out)) return taint_watch(lanes, insn);
    scatter(lanes, insn, out);
    return insn + 1;
}

#define ENTER_VECTOR_HANDLERS(table, set)                                                          \
    (integer_handlers_##set(table), bit_handlers_##set(table), float_handlers_##set(table),        \
     convert_handlers_##set(table), function_handlers_##set(table))

void arithmetic_handlers(Handler *table, Simd simd, bool plain) {
    for (u32 op = 0; op < OP_COUNT; op++)
        if (scalars[op_info[op].family]) table[op] = scalar_run;
    // The approximate functions have one definition, so that no setting changes a program's output.
    function_handlers_portable(table);
    if (plain) return;
    switch (simd) {
#if defined(__x86_64__)
    case SIMD_AVX512: ENTER_VECTOR_HANDLERS(table, avx512); break;
    case SIMD_AVX2: ENTER_VECTOR_HANDLERS(table, avx2); break;
#endif
    default: ENTER_VECTOR_HANDLERS(table, portable); break;
    }
}
