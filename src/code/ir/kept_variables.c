// With -G, a finding shows the variables of the source. So the slot of each keeps its value to the
// end of the variable's scope, rather than to its last use. No operation is added or held back.
#include "code/ir/graph.h"

static void keep_register(Lower *lower, KeptVariable kept) {
    u32 reg = kept.local.reg, first = lower->first_virtual[reg];
    PtxType type = lower->body->registers[reg];
    const PtxInstruction *definition = lower->definitions[reg];
    if (!first || ptx_type_bits(type) > 64) return;
    if (definition)
        kept.local.begin = MAX(kept.local.begin, (u32)(definition - lower->body->instructions) + 1);
    kept.word_count = ptx_type_bits(type) > 32 ? 2 : 1;
    for (u32 i = 0; i < kept.word_count; i++)
        kept.words[i] =
            operand_at(BANK_FRAME, first + i) | (type == PTX_PRED ? OPERAND_PREDICATE : 0);
    if (kept.local.begin < kept.local.end) VEC_PUSH(&lower->kept, kept);
}

static void keep_in_memory(Lower *lower, KeptVariable kept) {
    const Home *home = frame_home(lower, kept.local.holder);
    u32 param = lower_param_offset(lower, kept.local.holder);
    if (home ? !home->in_memory : param == UINT32_MAX) return;
    kept.local.offset += home ? home->offset : param;
    kept.in_params = !home;
    VEC_PUSH(&lower->kept, kept);
}

void kept_variables_find(Lower *lower) {
    if (!lower->function->module->debug) return;
    lower->debug = debug_locals(lower->function, lower->body, lower_arena(lower));
    for (u32 i = 0; i < lower->debug.local_count; i++) {
        KeptVariable kept = {.local = lower->debug.locals[i]};
        (kept.local.holder ? keep_in_memory : keep_register)(lower, kept);
    }
}

// `lasts` has the last operation of each PTX instruction. False if the register is never assigned.
static bool prolong(const Lower *lower, Lifetime *lifetime, DebugLocal *local, const u32 *lasts,
                    const Operands *back_branches) {
    if (!lifetime->assignments) return false;
    const Insn *insns = lower->insns.items;
    if (lifetime->read_unassigned) return false;
    if (insns[lifetime->first].op != OP_ENTER)
        local->begin = MAX(local->begin, insns[lifetime->first].ptx_index + 1);
    for (u32 at = local->begin; at < local->end; at++)
        lifetime->last = MAX(lifetime->last, lasts[at]);
    // A loop that it enters comes back to it.
    VEC_EACH (branch, back_branches)
        if (insns[*branch].mode > lifetime->first && insns[*branch].mode <= lifetime->last)
            lifetime->last = MAX(lifetime->last, *branch);
    return true;
}

void kept_variables_prolong(Lower *lower, Lifetime *lifetimes) {
    if (!lower->kept.count) return;
    u32 *lasts = ARENA_NEW(&lower->scratch, u32, lower->body->instruction_count + 1);
    Operands back_branches = {0};
    for (u32 at = 0; at < lower->insns.count; at++) {
        const Insn *insn = &lower->insns.items[at];
        lasts[insn->ptx_index] = at;
        if (op_is_branch(insn->op) && insn->mode <= at) VEC_PUSH(&back_branches, at);
    }
    size_t count = 0;
    VEC_EACH (kept, &lower->kept) {
        bool whole = true;
        for (const Operand *word = kept->words; word < kept->words + kept->word_count; word++)
            whole &= !operand_is_register(*word) || prolong(lower, &lifetimes[operand_slot(*word)],
                                                            &kept->local, lasts, &back_branches);
        if (whole) lower->kept.items[count++] = *kept;
    }
    lower->kept.count = count;
    VEC_FREE(&back_branches);
}
