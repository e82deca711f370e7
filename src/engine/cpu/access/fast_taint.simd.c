// taint.c's rules for a whole warp at once, where all that is undefined in an operation's sources
// comes from unwritten memory, or all is marked as not finite.
#include "check/numeric/result.h"
#include "engine/cpu/access/bad_results.h"
#include "engine/cpu/access/taint.h"
#include "engine/cpu/operations/arith/formula.h"
#include "engine/cpu/simd.h"

#include <string.h>

typedef struct Shadows {
    _Alignas(SLOT_BYTES) Slot bits[MOST_TAINT_SOURCES]; // 0 where defined
    Slot origins;
    Slot results[MOST_TAINT_RESULTS];
    u32 any, steered; // lanes in which some source is undefined, or one that is not data
} Shadows;

// False if some origin is of another kind.
ALWAYS_INLINE bool gather(const Warp *warp, const Insn *insn, Shadows *shadows) {
    Words origins[CHUNKS] = {0}, kinds = {0};
    bool needs_bits = op_info[insn->op].rule != RULE_ANY;
    shadows->any = shadows->steered = 0;
    for (u32 i = insn->source_count; i-- > 0;) {
        Operand source = sources_of(insn)[i];
        u32 lanes = taint_lanes(warp, source), slot = warp->context->base + operand_slot(source);
        if (lanes) lanes &= lanes_that_read(warp, insn, i);
        if (needs_bits)
            FOR_CHUNKS (c) chunk_set(shadows->bits[i], c, splat(0));
        if (!lanes) continue;
        shadows->any |= lanes;
        if (i >= op_info[insn->op].data) shadows->steered |= lanes;
        FOR_CHUNKS (c) {
            Words own = chunk_get(warp->stack.origins[slot], c);
            origins[c] = lanes == ALL_LANES ? own : chunk_select(lanes, c, own, origins[c]);
            kinds |= origins[c];
            if (needs_bits)
                chunk_put(shadows->bits[i], c, lanes, chunk_get(warp->stack.bits[slot], c));
        }
    }
    FOR_CHUNKS (c) chunk_set(shadows->origins, c, origins[c]);
    return chunk_is_zero(kinds & 3U << ORIGIN_KIND_SHIFT);
}

#define VALUE(i) chunk_get(lanes_source(&warp->lanes, sources_of(insn)[i]), c)
#define BITS(i) chunk_get(shadows->bits[i], c)

// The operation is run on the shadows of its data, and the values of its other sources.
static void move_bits(const Warp *warp, const Insn *insn, Shadows *shadows) {
    Operand args[MOST_TAINT_RESULTS + MOST_TAINT_SOURCES];
    u32 predicates[MOST_TAINT_SOURCES];
    Lanes lanes = {.predicates = predicates, .active = warp->lanes.active};
    lanes_set_bank(&lanes, BANK_FRAME, shadows->results);
    lanes_set_bank(&lanes, BANK_SCRATCH, shadows->bits);
    for (u32 i = 0; i < insn->result_count; i++) args[i] = operand_at(BANK_FRAME, i);
    for (u32 i = 0; i < insn->source_count; i++) {
        Operand source = sources_of(insn)[i];
        args[insn->result_count + i] = operand_at(BANK_SCRATCH, i);
        if (operand_is_predicate(source)) {
            args[insn->result_count + i] = operand_at(BANK_FRAME, i) | OPERAND_PREDICATE;
            predicates[i] = lanes_predicate(&warp->lanes, source);
        } else if (i >= op_info[insn->op].data) {
            FOR_CHUNKS (c) chunk_set(shadows->bits[i], c, VALUE(i));
        }
    }
    Insn on_shadows = *insn;
    on_shadows.arg = args;
    insn->run(&lanes, &on_shadows);
}

// The words of the result for one chunk, under the rules that take operands of `width` words.
ALWAYS_INLINE void combine_bits(const Warp *warp, const Insn *insn, Shadows *shadows,
                                DefinednessRule rule, u32 width, u32 c) {
    Words below = {0}, a_may_be = {0}, b_may_be = {0}, differ = {0}, result = {0};
    for (u32 w = 0; w < width; w++) {
        Words a = VALUE(w), b = VALUE(width + w), x = BITS(w), y = BITS(width + w), either = x | y;
        result = either;
        if (rule == RULE_AND) result &= (a | x) & (b | y);
        if (rule == RULE_OR) result &= (~a | x) & (~b | y);
        if (rule == RULE_ADD) result |= -either | below;
        chunk_set(shadows->results[w], c, result);
        below = (Words)(either != 0);
        a_may_be |= a | x, b_may_be |= b | y, differ |= (a ^ b) & ~either;
    }
    if (rule != RULE_EQUAL && rule != RULE_MUL) return;
    result = rule == RULE_EQUAL ? (Words)(differ == 0) : (Words)((a_may_be != 0) & (b_may_be != 0));
    for (u32 i = 2 * width; i < insn->source_count; i++) result |= (Words)(BITS(i) != 0);
    for (u32 w = 0; w < MOST_TAINT_RESULTS; w++) chunk_set(shadows->results[w], c, result);
}

ALWAYS_INLINE void combine_all(const Warp *warp, const Insn *insn, Shadows *shadows,
                               DefinednessRule rule, u32 width) {
    for (u32 c = 0; c < CHUNKS; c++) combine_bits(warp, insn, shadows, rule, width, c);
}

// Fills in the results' bits, and returns the lanes in which they count as computed.
static u32 apply_rule(const Warp *warp, const Insn *insn, Shadows *shadows) {
    DefinednessRule rule = op_info[insn->op].rule;
    u32 width = taint_operand_words(insn),
        spoiled = rule == RULE_ANY ? shadows->any : shadows->steered;
    if (rule == RULE_BITS) move_bits(warp, insn, shadows);
    if (rule == RULE_ANY || rule == RULE_BITS) {
        for (u32 w = 0; spoiled && w < insn->result_count; w++)
            FOR_CHUNKS (c) chunk_put(shadows->results[w], c, spoiled, splat(UINT32_MAX));
        return spoiled;
    }
    if (insn->source_count == width)
        memcpy(shadows->results, shadows->bits, width * sizeof(Slot));
    else if (rule == RULE_ADD && width == 1)
        combine_all(warp, insn, shadows, RULE_ADD, 1);
    else if (rule == RULE_MUL && width == 1)
        combine_all(warp, insn, shadows, RULE_MUL, 1);
    else
        combine_all(warp, insn, shadows, rule, width);
    return rule == RULE_AND || rule == RULE_OR ? 0 : shadows->any;
}

static __attribute__((noinline)) bool follow_by_rule(Warp *warp, const Insn *insn) {
    Shadows shadows;
    DefinednessRule rule = op_info[insn->op].rule;
    bool on_predicates = operand_is_predicate(sources_of(insn)[0]);
    if ((on_predicates && rule != RULE_ANY) || bad_results_select_bfloat_nan(warp, insn) ||
        !gather(warp, insn, &shadows))
        return false;
    u32 computed = apply_rule(warp, insn, &shadows), lanes[MOST_TAINT_RESULTS] = {0};
    for (u32 w = 0; w < insn->result_count; w++) {
        if (rule != RULE_ANY)
            FOR_CHUNKS (c) lanes[w] |= chunk_equal(chunk_get(shadows.results[w], c), splat(0), c);
        lanes[w] = ~lanes[w] & shadows.any;
    }
    // A lane whose result is defined may have a bad one.
    Formula formula;
    if (lanes[0] != warp->lanes.active && formula_of(insn, &formula)) return false;
    taint_run_unwatched(&warp->lanes, insn);
    if (computed)
        FOR_CHUNKS (c)
            chunk_put(shadows.origins, c, computed,
                      chunk_get(shadows.origins, c) | ORIGIN_COMPUTED);
    for (u32 w = 0; w < insn->result_count; w++) {
        u32 slot = warp->context->base + operand_slot(insn->arg[w]);
        u32 kept = operand_is_predicate(insn->arg[w]) ? 1 : UINT32_MAX;
        warp->stack.undefined[slot] =
            (warp->stack.undefined[slot] & ~warp->lanes.active) | lanes[w];
        FOR_CHUNKS (c) {
            chunk_put(warp->stack.bits[slot], c, lanes[w], chunk_get(shadows.results[w], c) & kept);
            chunk_put(warp->stack.origins[slot], c, lanes[w], chunk_get(shadows.origins, c));
        }
    }
    return true;
}

ALWAYS_INLINE Words chunk_rank(PtxType type, Words top) {
    u32 infinity = infinity_of(type);
    Ints size = (Ints)(top & (infinity > UINT16_MAX ? INT32_MAX : INT16_MAX));
    return infinity ? -(Words)((size >= (i32)infinity) + (size > (i32)infinity)) : splat(0);
}

// For each lane, as worst_operand and formula_goes_bad find them.
typedef struct OperandRanks {
    Words origin[CHUNKS], marked[CHUNKS], unmarked[CHUNKS], any[CHUNKS];
} OperandRanks;

ALWAYS_INLINE void rank_operand(const Warp *warp, Operand source, PtxType type,
                                OperandRanks *ranks) {
    u32 lanes = taint_lanes(warp, source), slot = warp->context->base + operand_slot(source);
    u32 exponent = 0x7c007c00 & marks_of(type);
    bool varies = operand_bank(source) != BANK_CONSTANT;
    FOR_CHUNKS (c) {
        Words value = chunk_get(lanes_source(&warp->lanes, source), c),
              rank = chunk_rank(type, value);
        Words marked = {0};
        if (lanes) {
            Ints borne_out = (chunk_get(warp->stack.bits[slot], c) & value & exponent) == exponent;
            marked = chunk_select(lanes, c, rank & (Words)borne_out, splat(0));
            ranks->origin[c] = pick((Ints)marked > (Ints)ranks->marked[c],
                                    chunk_get(warp->stack.origins[slot], c), ranks->origin[c]);
            ranks->marked[c] = max_signed(ranks->marked[c], marked);
        }
        if (varies)
            ranks->unmarked[c] = max_signed(ranks->unmarked[c], rank & (Words)(marked == 0));
        ranks->any[c] = max_signed(ranks->any[c], rank);
    }
}

static bool only_marks_reach(const Warp *warp, const Insn *insn) {
    u32 others = 0;
    for (const Operand *source = sources_of(insn); source < sources_of(insn) + insn->source_count;
         source++) {
        u32 lanes = taint_lanes(warp, *source), marked = 0;
        if (!lanes) continue;
        const u32 *origins = warp->stack.origins[warp->context->base + operand_slot(*source)];
        FOR_CHUNKS (c)
            marked |= chunk_equal(chunk_get(origins, c) >> ORIGIN_KIND_SHIFT & 3,
                                  splat(ORIGIN_NOT_FINITE), c);
        others |= lanes & ~marked;
    }
    return !others;
}

// Float arithmetic of one result word, as propagate and judge_float would follow it. It leaves to
// those a result that needs a record of its own, and an overflow that vanishes.
static bool follow_marks(Warp *warp, const Insn *insn) {
    Formula formula;
    if (op_info[insn->op].rule != RULE_ANY || insn->result_count != 1 ||
        insn->op == OP_MATH_RESULT || !formula_of(insn, &formula) ||
        formula.kind != ORIGIN_NOT_FINITE || formula.words != 1 || !warp->stack.bits ||
        !only_marks_reach(warp, insn))
        return false;
    OperandRanks ranks = {0};
    for (u32 i = 0; i < formula.count; i++)
        rank_operand(warp, sources_of(insn)[formula_top(&formula, i)], formula.from, &ranks);
    Operand result = insn->arg[0];
    u32 *words = lanes_result(&warp->lanes, result), active = warp->lanes.active;
    u32 *truth = &warp->lanes.predicates[operand_slot(result)], old_truth = *truth;
    Words old[CHUNKS], origins[CHUNKS];
    FOR_CHUNKS (c) old[c] = chunk_get(words, c);
    taint_run_unwatched(&warp->lanes, insn);
    Origin shared[2] = {0};
    u32 made = 0, nans = 0, absorbed = 0, unmarked = 0;
    FOR_CHUNKS (c) {
        Words rank = chunk_rank(formula.to, chunk_get(words, c));
        made |= chunk_less(ranks.any[c], rank, c);
        nans |= chunk_equal(rank, splat(RANK_NAN), c);
        absorbed |= chunk_mask((rank == 0) & ((ranks.origin[c] & ORIGIN_HALF_OVERFLOW) != 0), c);
        origins[c] = ranks.origin[c] & (Words)((Ints)ranks.unmarked[c] < (Ints)rank);
    }
    made &= warp->lanes.watches ? active : 0;
    if (made & ~nans) shared[0] = result_shared(formula.kind, warp_place(warp, insn), false);
    if (made & nans) shared[1] = result_shared(formula.kind, warp_place(warp, insn), true);
    if (absorbed & active || (made & ~nans && !shared[0]) || (made & nans && !shared[1])) {
        FOR_CHUNKS (c) chunk_set(words, c, old[c]);
        *truth = old_truth;
        return false;
    }
    Taint taint;
    FOR_CHUNKS (c) {
        Words own = chunk_select(made, c, chunk_select(nans, c, splat(shared[1]), splat(shared[0])),
                                 origins[c]);
        unmarked |= chunk_equal(own, splat(0), c);
        chunk_set(taint.origins, c, own);
        chunk_set(taint.bits, c, splat(marks_of(formula.to)));
    }
    taint.lanes = ~unmarked;
    taint_put(warp, result, &taint);
    return true;
}

// Whether a source that is undefined in every lane leaves no bit of the results defined.
ALWAYS_INLINE bool spoils_all(const Warp *warp, const Insn *insn, u32 index) {
    DefinednessRule rule = op_info[insn->op].rule;
    if (rule == RULE_ANY) return true;
    Operand source = sources_of(insn)[index];
    if ((rule != RULE_XOR && rule != RULE_ADD && rule != RULE_MUL) || insn->result_count > 1 ||
        operand_is_predicate(source))
        return false;
    const u32 *bits = warp->stack.bits[warp->context->base + operand_slot(source)];
    Words defined = {0};
    FOR_CHUNKS (c) defined |= ~chunk_get(bits, c);
    if (rule == RULE_MUL && index < 2)
        FOR_CHUNKS (c) defined |= (Words)(VALUE(!index) == 0);
    return chunk_is_zero(defined);
}

// The commonest case by far: arithmetic on a value that is wholly undefined in every lane.
ALWAYS_INLINE bool follow_unwritten(Warp *warp, const Insn *insn) {
    const Operand *source = sources_of(insn);
    while (!taint_lanes(warp, *source)) source++;
    if (taint_lanes(warp, *source) != ALL_LANES ||
        !spoils_all(warp, insn, (u32)(source - sources_of(insn))))
        return follow_by_rule(warp, insn);
    u32 base = warp->context->base;
    Words origins[CHUNKS], kinds = {0};
    FOR_CHUNKS (c)
        kinds |= origins[c] = chunk_get(warp->stack.origins[base + operand_slot(*source)], c);
    if (!chunk_is_zero(kinds & 3U << ORIGIN_KIND_SHIFT)) return follow_by_rule(warp, insn);
    for (u32 w = 0; w < insn->result_count; w++) {
        u32 slot = base + operand_slot(insn->arg[w]);
        Words bits = splat(operand_is_predicate(insn->arg[w]) ? 1 : UINT32_MAX);
        warp->stack.undefined[slot] = ALL_LANES;
        FOR_CHUNKS (c) {
            chunk_set(warp->stack.bits[slot], c, bits);
            chunk_set(warp->stack.origins[slot], c, origins[c] | ORIGIN_COMPUTED);
        }
    }
    taint_run_unwatched(&warp->lanes, insn);
    return true;
}

bool SIMD_NAME(taint_follow)(Warp *warp, const Insn *insn) {
    u32 undefined = 0;
    for (u32 i = 0; i < insn->source_count; i++)
        undefined |= taint_lanes(warp, sources_of(insn)[i]);
    return (undefined && follow_unwritten(warp, insn)) || follow_marks(warp, insn);
}
