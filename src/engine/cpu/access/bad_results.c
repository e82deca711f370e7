#include "engine/cpu/access/bad_results.h"

#include "check/numeric/report.h"
#include "engine/cpu/operations/arith/format.h"
#include "engine/cpu/witness.h"

enum { MOST_SOURCES = 6 };

Origin bad_result_origin(const Warp *warp, const Place *place, u32 lane, BadResult result) {
    result.place = context_place(warp->context, place);
    if (warp->block->order.muted || !result_wanted(result.kind, result.place)) return 0;
    result.block = warp->block->index;
    result.thread = warp->index * WARP_SIZE + lane;
    result.launch = &warp->run->launch->info;
    return result_record(&result);
}

// The origin of a source, if it is marked as a NaN or an infinity of this type.
static Origin mark_of(const Warp *warp, Operand source, u32 lane, PtxType type, u32 value) {
    if (!(taint_lanes(warp, source) >> lane & 1)) return 0;
    u32 slot = warp->context->base + operand_slot(source);
    Origin origin = warp->stack.origins[slot][lane];
    bool marked = marks_borne_out(warp->stack.bits[slot][lane], value) & marks_of(type);
    return marked && origin_kind(origin) == ORIGIN_NOT_FINITE && rank_of(type, value) ? origin : 0;
}

// The worst of an operation's marked operands, and of its other variables.
typedef struct Worst {
    Origin origin;
    Rank marked, unmarked;
} Worst;

static Worst worst_operand(const Warp *warp, const Insn *insn, const Formula *formula,
                           const u32 *in, u32 lane) {
    Worst worst = {0};
    for (u32 i = 0; i < formula->count; i++) {
        u32 top = formula_top(formula, i);
        Operand source = sources_of(insn)[top];
        Rank rank = rank_of(formula->from, in[top]);
        Origin origin = rank ? mark_of(warp, source, lane, formula->from, in[top]) : 0;
        if (origin && rank > worst.marked) worst.origin = origin, worst.marked = rank;
        if (!origin && operand_bank(source) != BANK_CONSTANT)
            worst.unmarked = MAX(worst.unmarked, rank);
    }
    return worst;
}

// One operation that is being judged.
typedef struct Judgement {
    const Warp *warp;
    const Insn *insn;
    const Formula *formula;
    Origin shared[2]; // by result_shared
    Origin absorbed;  // the first overflow of a half that leaves no trace in its result
    u32 absorbed_count;
} Judgement;

static Origin origin_of_new(const Judgement *judgement, const u32 *in, u32 top, u32 lane,
                            Origin cause) {
    const Formula *formula = judgement->formula;
    Origin shared = judgement->shared[rank_of(formula->to, top) == RANK_NAN];
    if (shared) return shared;
    BadResult result = formula_describe(formula, judgement->insn, in, top);
    result.cause = cause;
    result.witness = witness_at(judgement->warp, judgement->insn->ptx_index);
    return bad_result_origin(judgement->warp, judgement->insn->place, lane, result);
}

// The origin that one lane's float result has, or 0. A result that an unmarked input would have
// spoiled anyway has none.
static Origin judge_float(Judgement *judgement, const u32 *in, u32 top, u32 lane) {
    const Warp *warp = judgement->warp;
    const Insn *insn = judgement->insn;
    const Formula *formula = judgement->formula;
    const MathCall *call = insn->detail;
    Worst worst = worst_operand(warp, insn, formula, in, lane);
    Rank rank = rank_of(formula->to, top);
    bool made = rank > worst.marked && warp->lanes.watches && formula_goes_bad(formula, in, top);
    if (insn->op == OP_MATH_RESULT && !(made && call->operands == MATH_CALLED)) {
        Origin own = mark_of(warp, sources_of(insn)[0], lane, formula->to, top);
        if (own) return own;
    }
    if (!rank && worst.origin & ORIGIN_HALF_OVERFLOW && !judgement->absorbed_count++)
        judgement->absorbed = worst.origin;
    if (made) return origin_of_new(judgement, in, top, lane, worst.origin);
    return worst.unmarked < rank ? worst.origin : 0;
}

static void mark(Taint *taint, u32 lane, u32 bits, Origin origin) {
    taint->lanes |= 1U << lane;
    taint->bits[lane] = bits;
    taint->origins[lane] = origin;
}

void bad_results_judge(const Warp *warp, const Insn *insn, const Formula *formula,
                       const Slot *values, u32 spared, Taint *results) {
    if (!(warp->lanes.active & ~spared)) return;
    const Place *place = warp_place(warp, insn);
    Judgement judgement = {warp, insn, formula,
                           .shared = {result_shared(formula->kind, place, false),
                                      result_shared(formula->kind, place, true)}};
    u32 last = insn->result_count - 1U, tainted = 0, marks = marks_of(formula->to);
    const u32 *tops = formula->to == PTX_PRED ? NULL : lanes_result(&warp->lanes, insn->arg[last]);
    for (u32 i = 0; i < insn->source_count; i++) tainted |= taint_lanes(warp, sources_of(insn)[i]);
    FOR_EACH_LANE (lane, warp->lanes.active & ~spared) {
        u32 in[MOST_SOURCES], top = tops ? tops[lane] : 0;
        bool on_floats = formula->kind == ORIGIN_NOT_FINITE;
        if (on_floats && !(tainted >> lane & 1) && !rank_of(formula->to, top)) continue;
        for (u32 i = 0; i < insn->source_count; i++) in[i] = values[i][lane];
        if (on_floats) {
            Origin origin = judge_float(&judgement, in, top, lane);
            if (origin) mark(&results[last], lane, marks, origin);
        } else if (warp->lanes.watches && formula_goes_bad(formula, in, top)) {
            Origin origin = origin_of_new(&judgement, in, top, lane, 0);
            for (u32 i = 0; origin && i <= last; i++) mark(&results[i], lane, UINT32_MAX, origin);
        }
    }
    if (judgement.absorbed) numeric_absorbed(judgement.absorbed, place, judgement.absorbed_count);
}

bool bad_results_select_bfloat_nan(const Warp *warp, const Insn *insn) {
    return insn->op == OP_SELECT_32 && operand_bank(sources_of(insn)[0]) == BANK_CONSTANT &&
           source_word(warp, insn, 0, 0) == format_nan(PTX_BF16);
}

void bad_results_keep_bfloat(const Warp *warp, const Insn *insn, const Slot *values,
                             Taint *result) {
    const Operand *sources = sources_of(insn);
    if (!bad_results_select_bfloat_nan(warp, insn)) return;
    FOR_EACH_LANE (lane, taint_lanes(warp, sources[1]) & ~result->lanes) {
        Origin origin = mark_of(warp, sources[1], lane, PTX_BF16, values[1][lane]);
        if (origin) mark(result, lane, marks_of(PTX_BF16), origin);
    }
}

static bool is_marked(const LaneValue *value, u32 word) {
    return value->undefined && value->bits[word] &&
           origin_kind(value->origins[word]) == ORIGIN_NOT_FINITE;
}

void bad_results_verify(LaneValue *value, u32 words) {
    u32 any = 0;
    for (u32 i = 0; value->undefined && i < words; i++) {
        if (is_marked(value, i)) value->bits[i] = marks_borne_out(value->bits[i], value->words[i]);
        any |= value->bits[i];
    }
    value->undefined = any;
}

// Adds marks to a word, unless it is undefined for another reason.
static void mark_word(LaneValue *value, u32 word, u32 marks, Origin origin) {
    if (!marks || !origin) return;
    if (!value->undefined) memset(value->bits, 0, sizeof value->bits);
    if (value->bits[word] && !is_marked(value, word)) return;
    value->undefined = true;
    value->bits[word] |= marks;
    value->origins[word] = origin;
}

// The element of a float atomic that begins at byte `at`, as formulas take it.
static void judge_sum(const Warp *warp, const Site *site, u32 lane, const LaneValue *const *values,
                      LaneValue *next, PtxType type, u32 at) {
    u32 size = ptx_type_bits(type) / 8, words = (size + 3) / 4, word = (at + size - 1) / 4;
    u32 in[4] = {0}, shift = at % 4 * 8,
        top = next->words[word] >> shift & low_bits(MIN(size, 4) * 8);
    Formula formula = {ORIGIN_NOT_FINITE, type, type, 0, words, 2};
    for (u32 i = 0; i < 2; i++) memcpy(in + i * words, (const u8 *)values[i]->words + at, size);
    if (!formula_goes_bad(&formula, in, top)) return;
    BadResult result = formula_describe(&formula, &(Insn){.op = OP_ATOMIC}, in, top);
    for (u32 i = 0; i < 2; i++)
        if (is_marked(values[i], word) && values[i]->bits[word] >> shift & marks_of(type))
            result.cause = values[i]->origins[word];
    mark_word(next, word, marks_of(type) << shift,
              bad_result_origin(warp, site->place, lane, result));
}

void bad_results_combine(const Warp *warp, const Site *site, u32 lane, const LaneValue *old,
                         const LaneValue *operand, LaneValue *next) {
    const LaneValue *values[] = {old, operand};
    u32 words = (site->size + 3U) / 4;
    for (u32 i = 0; i < words; i++)
        if (is_marked(operand, i) && (!is_marked(old, i) || old->words[i] != next->words[i]))
            mark_word(next, i, operand->bits[i], operand->origins[i]);
    bad_results_verify(next, words);
    PtxType type = ptx_type_element(site->type);
    if (!warp->lanes.watches || site->combine != COMBINE_ADD || !ptx_type_is_float(type)) return;
    for (u32 at = 0; at < site->size; at += ptx_type_bits(type) / 8)
        judge_sum(warp, site, lane, values, next, type, at);
}
