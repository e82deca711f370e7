// Moves to the start of a kernel the arithmetic that depends only on constants, the launch and the
// thread's index. A warp runs it for its first block, and keeps the results for its later ones.
#include "code/ir/graph.h"

// Kept words crowd the cache, and a moved instruction may come from a path that is never taken.
enum { MOST_WORDS = 24, MOST_INSNS = 96 };

static bool has_invariant_sources(const Insn *insn, const bool *invariant) {
    for (u32 i = 0; i < insn->source_count; i++) {
        Operand source = insn_sources(insn)[i];
        if (operand_bank(source) == BANK_BLOCK) return false;
        if (operand_is_register(source) && !invariant[operand_slot(source)]) return false;
    }
    return true;
}

static bool has_steady_results(const Insn *insn, const Lifetime *lifetimes) {
    for (u32 i = 0; i < insn->result_count; i++)
        if (!lifetime_is_steady(&lifetimes[operand_slot(insn->arg[i])])) return false;
    return true;
}

void hoist_invariants(Lower *lower) {
    const Lifetime *lifetimes = lifetimes_of(lower);
    bool *invariant = ARENA_NEW(&lower->scratch, bool, lower->virtual_count);
    bool *drop = ARENA_NEW(&lower->scratch, bool, lower->insns.count);
    Insn moved[MOST_INSNS];
    u32 count = 0, words = 0;
    VEC_EACH (insn, &lower->insns) {
        if (count == MOST_INSNS) break;
        if (!op_has(insn->op, TRAIT_PURE) || !has_invariant_sources(insn, invariant) ||
            !has_steady_results(insn, lifetimes))
            continue;
        u32 own_words = operand_is_predicate(insn->arg[0]) ? 0 : insn->result_count;
        if (words + own_words > MOST_WORDS) continue;
        words += own_words;
        for (u32 i = 0; i < insn->result_count; i++) invariant[operand_slot(insn->arg[i])] = true;
        drop[insn - lower->insns.items] = true;
        moved[count++] = *insn;
    }
    insns_compact(lower, drop);
    insns_insert(lower, 0, moved, count);
    lower->invariant_count = count;
}
