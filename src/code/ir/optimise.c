// Removes copies and unused results. Every access to memory stays, since each is to be checked.
#include "base/settings.h"
#include "code/ir/graph.h"

typedef struct Usage {
    u32 reads, address_reads;
    bool steady, replaced;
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
            usages[number].steady = lifetime_is_steady(&lifetimes[number]);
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
    VEC_EACH (kept, &lower->kept)
        for (Operand *word = kept->words; word < kept->words + kept->word_count; word++)
            if (usage_of(usages, *word)->replaced) *word = usage_of(usages, *word)->replacement;
}

static bool is_fixed(Usage *usages, Operand operand) {
    const Usage *usage = usage_of(usages, operand);
    return !usage || usage->steady;
}

// The widening shift that made a pair of sources, if its index still holds where they are read.
static const Insn *scaling_of(Usage *usages, const Operand *pair) {
    const Usage *low = usage_of(usages, pair[0]);
    const Insn *shift = low && low->steady && is_fixed(usages, pair[1]) ? low->definition : NULL;
    if (!shift || (shift->op != OP_SHL_WIDE_U32_BY && shift->op != OP_SHL_WIDE_S32_BY)) return NULL;
    return shift->arg[0] == pair[0] && shift->arg[1] == pair[1] && is_fixed(usages, shift->arg[2])
               ? shift
               : NULL;
}

static void count_reads(Usage *usages, const Insn *insn, i32 change) {
    for (u32 i = 0; i < insn->source_count; i++) {
        Usage *usage = usage_of(usages, insn_sources(insn)[i]);
        if (usage) usage->reads += change;
    }
}

// base + index * size becomes one operation. It tracks undefined bits less exactly, so this is only
// for addresses, of which every bit counts.
static void fuse_indexing(Lower *lower, Usage *usages, const bool *drop) {
    VEC_EACH (insn, &lower->insns)
        for (u32 i = 0; i < 2 && op_is_access(insn->op); i++)
            if (usage_of(usages, insn_sources(insn)[i]))
                usage_of(usages, insn_sources(insn)[i])->address_reads++;
    VEC_EACH (insn, &lower->insns) {
        if (insn->op != OP_ADD_64 || drop[insn - lower->insns.items]) continue;
        Operand *in = insn->arg + 2;
        const Usage *low = usage_of(usages, insn->arg[0]), *high = usage_of(usages, insn->arg[1]);
        const Insn *second = scaling_of(usages, in + 2),
                   *shift = second ? second : scaling_of(usages, in);
        if (!shift || low->reads != low->address_reads || high->reads != high->address_reads ||
            !high->reads)
            continue;
        count_reads(usages, insn, -1);
        if (!second) in[0] = in[2], in[1] = in[3];
        in[2] = shift->arg[2];
        insn->op = shift->op == OP_SHL_WIDE_U32_BY ? OP_INDEX_U32 : OP_INDEX_S32;
        insn->mode = shift->mode;
        insn->source_count = 3;
        count_reads(usages, insn, 1);
    }
}

// x + x is a shift, which carries no undefined bit into those above it.
static void double_by_shifting(Lower *lower, Usage *usages) {
    VEC_EACH (insn, &lower->insns) {
        if (insn->op != OP_ADD_32 && insn->op != OP_ADD_64) continue;
        u32 words = insn->result_count;
        const Operand *in = insn_sources(insn);
        if (in[0] != in[words] || in[words - 1] != in[2 * words - 1]) continue;
        count_reads(usages, insn, -1);
        insn->op = words == 1 ? OP_SHL_32_BY : OP_SHL_64_BY;
        insn->mode = 1;
        insn->source_count = (u16)words;
        count_reads(usages, insn, 1);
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
        if (drop[i] || !results_unread(insn, usages)) continue;
        if (insn->op == OP_ATOMIC) {
            insn->arg += insn->result_count;
            insn->result_count = 0;
        }
        if (op_info[insn->op].rule == RULE_HANDLER) continue;
        drop[i] = true;
        count_reads(usages, insn, -1);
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
    FlowGraph graph = graph_of(lower);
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
    if (!lower->shows_registers) propagate_copies(lower, usages);
    double_by_shifting(lower, usages);
    if (lower->shows_registers) return;
    drop_unread(lower, usages, drop);
    if (!settings()->plain_paths) fuse_indexing(lower, usages, drop);
    drop_unread(lower, usages, drop);
    assign_directly(lower, usages, drop);
    insns_compact(lower, drop);
}
