// Removes copies and unused results. Every access to memory stays, since each is to be checked.
#include "ir/graph.h"

typedef struct Usage {
    u32 assignments, reads;
    bool steady; // one assignment, which comes before every read
    bool replaced;
    Operand replacement;
    Insn *definition;
} Usage;

static Usage *usage_of(Usage *usages, Operand operand) {
    return operand_is_register(operand) ? &usages[operand_slot(operand)] : NULL;
}

static bool is_move(const Insn *insn) {
    return insn->op == OP_MOVE || insn->op == OP_PREDICATE_MOVE;
}

static Usage *survey(Lower *lower) {
    const Lifetime *lifetimes = lifetimes_of(lower);
    Usage *usages = ARENA_NEW(&lower->scratch, Usage, lower->virtual_count);
    VEC_EACH (insn, &lower->insns) {
        for (u32 i = 0; i < insn->result_count; i++) {
            u32 number = operand_slot(insn->arg[i]);
            usages[number].steady =
                !usages[number].assignments++ && !lifetimes[number].read_unassigned;
            usages[number].definition = insn;
        }
    }
    return usages;
}

// A steady copy of a steady value is that value. Definitions come before their reads in the order
// of the blocks, so one pass follows chains.
static void propagate_copies(Lower *lower, Usage *usages) {
    VEC_EACH (insn, &lower->insns) {
        for (u32 i = insn->result_count; i < insn->result_count + insn->source_count; i++) {
            Usage *usage = usage_of(usages, insn->arg[i]);
            if (usage && usage->replaced) insn->arg[i] = usage->replacement;
            if ((usage = usage_of(usages, insn->arg[i]))) usage->reads++;
        }
        if (!is_move(insn)) continue;
        Usage *copy = usage_of(usages, insn->arg[0]), *original = usage_of(usages, insn->arg[1]);
        copy->replaced = copy->steady && (!original || original->steady);
        copy->replacement = insn->arg[1];
    }
}

static bool results_unread(const Insn *insn, Usage *usages) {
    for (u32 i = 0; i < insn->result_count; i++)
        if (usage_of(usages, insn->arg[i])->reads) return false;
    return true;
}

static void drop_unread(Lower *lower, Usage *usages, bool *drop) {
    for (size_t i = lower->insns.count; i-- > 0;) {
        Insn *insn = &lower->insns.items[i];
        if (!results_unread(insn, usages)) continue;
        if (insn->op == OP_ATOMIC) {
            insn->arg += insn->result_count;
            insn->result_count = 0;
        }
        if (op_info[insn->op].rule == RULE_HANDLER) continue;
        drop[i] = true;
        for (u32 j = 0; j < insn->source_count; j++) {
            Usage *usage = usage_of(usages, insn_sources(insn)[j]);
            if (usage) usage->reads--;
        }
    }
}

static bool mentions(const Insn *insn, Operand operand) {
    for (u32 i = 0; i < insn->result_count + insn->source_count; i++)
        if (insn->arg[i] == operand) return true;
    return false;
}

// `t = ...; x = t` becomes `x = ...` where t has no other use and the two stand close together.
static void assign_directly(Lower *lower, Usage *usages, bool *drop) {
    enum { FARTHEST = 8 };
    Graph graph = graph_of(lower);
    Insn *insns = lower->insns.items;
    for (u32 i = 0; i < lower->insns.count; i++) {
        Usage *usage = is_move(&insns[i]) && !drop[i] ? usage_of(usages, insns[i].arg[1]) : NULL;
        if (!usage || !usage->steady || usage->reads != 1) continue;
        u32 at = (u32)(usage->definition - insns), clear = at;
        if (drop[at] || i - at > FARTHEST || graph.block_of[at] != graph.block_of[i]) continue;
        while (clear < i && !mentions(&insns[clear], insns[i].arg[0])) clear++;
        if (clear < i) continue;
        for (u32 j = 0; j < insns[at].result_count; j++)
            if (insns[at].arg[j] == insns[i].arg[1]) insns[at].arg[j] = insns[i].arg[0];
        drop[i] = true;
    }
}

void optimise(Lower *lower) {
    Usage *usages = survey(lower);
    bool *drop = ARENA_NEW(&lower->scratch, bool, lower->insns.count);
    propagate_copies(lower, usages);
    drop_unread(lower, usages, drop);
    assign_directly(lower, usages, drop);
    draft_compact(lower, drop);
}
