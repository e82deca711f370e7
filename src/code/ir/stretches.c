// Finds the block barriers after which shared memory cannot race: from there to the next one, the
// code only reads it, or only updates it atomically.
#include "code/ir/builder.h"
#include "code/ir/sync.h"

enum { READS = 1, UPDATES = 2, ANYTHING = READS | UPDATES };

static bool is_block_barrier(const Insn *insn) {
    return insn->op == OP_BARRIER && insn->mode & BARRIER_PLAIN;
}

static u8 use_by_access(const Insn *insn) {
    const Site *site = insn->detail;
    if (site->space != PTX_SHARED && site->space != PTX_GENERIC) return 0;
    if (insn->op == OP_LOAD) return READS;
    return insn->op == OP_ATOMIC && site->space == PTX_SHARED ? UPDATES : ANYTHING;
}

// What an operation may do to shared memory. One that is not known here may do anything.
static u8 use_of(const Insn *insn) {
    if (op_info[insn->op].rule != RULE_HANDLER || op_is_branch(insn->op) ||
        op_info[insn->op].family == FAMILY_COLLECTIVE)
        return 0;
    if (op_is_access(insn->op)) return use_by_access(insn);
    switch (insn->op) {
    case OP_EXIT:
    case OP_TRAP:
    case OP_SUBSCRIPT:
    case OP_FENCE:
    case OP_TEXTURE:
    case OP_TRANSPOSE: return 0;
    case OP_ROWS_LOAD:
    case OP_FRAGMENT_LOAD:
    case OP_PRODUCT: return READS;
    default: return ANYTHING;
    }
}

void mark_calm_barriers(Lower *lower) {
    Insn *insns = lower->insns.items;
    size_t count = lower->insns.count;
    if (!lower->program->shares) return;
    u8 *uses = ARENA_NEW(&lower->scratch, u8, count + 1); // from each one to the next barrier
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = count; i-- > 0;) {
            if (is_block_barrier(&insns[i])) continue;
            u8 use = use_of(&insns[i]) | (op_has(insns[i].op, TRAIT_LEAVES) ? 0 : uses[i + 1]) |
                     (op_is_branch(insns[i].op) ? uses[insns[i].mode] : 0);
            changed |= use != uses[i];
            uses[i] = use;
        }
    }
    for (size_t i = 0; i < count; i++)
        if (is_block_barrier(&insns[i]) && uses[i + 1] != ANYTHING) insns[i].mode |= BARRIER_CALM;
}
