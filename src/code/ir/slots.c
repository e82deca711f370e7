// Gives virtual registers slots, sharing one among registers whose lifetimes do not meet.
#include "code/ir/graph.h"

typedef VEC(u32) SlotNumbers;

// Registers that may be read before they are assigned start out undefined.
static void mark_unassigned(Lower *lower, Lifetime *lifetimes) {
    enum { MOST_OPERANDS = UINT16_MAX };
    Operands unassigned = {0};
    bool *listed = ARENA_NEW(&lower->scratch, bool, lower->virtual_count);
    VEC_EACH (insn, &lower->insns) {
        for (u32 i = 0; i < insn->source_count && unassigned.count < MOST_OPERANDS; i++) {
            Operand source = insn_sources(insn)[i];
            u32 number = operand_slot(source);
            if (!operand_is_register(source) || !lifetimes[number].read_unassigned ||
                listed[number])
                continue;
            listed[number] = true;
            VEC_PUSH(&unassigned, source);
        }
    }
    if (!unassigned.count) return;
    Insn marker = {
        .op = OP_UNDEFINED,
        .result_count = (u16)unassigned.count,
        .arg = arena_copy(&lower->scratch, unassigned.items, unassigned.count * sizeof(Operand)),
        .place = lower->insns.items[0].place};
    u32 at = lower->insns.items[0].op == OP_ENTER ? 1 : lower->invariant_count;
    insns_insert(lower, at, &marker, 1);
    VEC_FREE(&unassigned);
}

// Lists, through `next`, the registers whose lifetime has that end at each instruction.
static u32 *list_by_position(Lower *lower, const Lifetime *lifetimes, bool by_first, u32 *next) {
    u32 *heads = ARENA_NEW(&lower->scratch, u32, lower->insns.count);
    for (u32 i = lower->virtual_count; i-- > 0;) {
        if (lifetimes[i].first > lifetimes[i].last) continue;
        u32 *head = &heads[by_first ? lifetimes[i].first : lifetimes[i].last];
        next[i] = *head;
        *head = i + 1;
    }
    return heads;
}

// What the invariant instructions leave for the others must outlast the block.
static void keep_invariants(const Lower *lower, Lifetime *lifetimes) {
    for (const Insn *insn = lower->insns.items; insn < lower->insns.items + lower->invariant_count;
         insn++) {
        for (u32 i = 0; i < insn->result_count; i++) {
            Lifetime *lifetime = &lifetimes[operand_slot(insn->arg[i])];
            if (lifetime->last >= lower->invariant_count)
                lifetime->last = (u32)lower->insns.count - 1;
        }
    }
}

static void rename_operands(Operand *operands, u32 count, const u32 *slots) {
    for (Operand *each = operands; each < operands + count; each++)
        if (operand_is_register(*each))
            *each =
                operand_at(BANK_FRAME, slots[operand_slot(*each)]) | (*each & OPERAND_PREDICATE);
}

u32 slots_assign(Lower *lower) {
    Arena *scratch = &lower->scratch;
    Lifetime *lifetimes = lifetimes_of(lower);
    kept_variables_prolong(lower, lifetimes);
    if (lower->shows_registers) {
        mark_unassigned(lower, lifetimes);
        return lower->virtual_count;
    }
    keep_invariants(lower, lifetimes);
    u32 *next_starting = ARENA_NEW(scratch, u32, lower->virtual_count);
    u32 *next_ending = ARENA_NEW(scratch, u32, lower->virtual_count);
    u32 *starting = list_by_position(lower, lifetimes, true, next_starting);
    u32 *ending = list_by_position(lower, lifetimes, false, next_ending);
    u32 *slots = ARENA_NEW(scratch, u32, lower->virtual_count), count = 0;
    SlotNumbers unused = {0};
    for (u32 position = 0; position < lower->insns.count; position++) {
        for (u32 i = starting[position]; i; i = next_starting[i - 1])
            slots[i - 1] = unused.count ? unused.items[--unused.count] : count++;
        for (u32 i = ending[position]; i; i = next_ending[i - 1]) VEC_PUSH(&unused, slots[i - 1]);
    }
    VEC_FREE(&unused);
    mark_unassigned(lower, lifetimes);
    VEC_EACH (insn, &lower->insns)
        rename_operands(insn->arg, insn->result_count + insn->source_count, slots);
    VEC_EACH (kept, &lower->kept) rename_operands(kept->words, kept->word_count, slots);
    return count;
}
