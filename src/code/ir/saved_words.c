// Counts the words that a function must keep across its calls. In a recursion, a GPU keeps them on
// the thread's stack.
#include "code/ir/graph.h"

#include <string.h>

typedef struct LiveSets {
    const Lower *lower;
    size_t size;   // of one set, in words
    u64 *at_entry; // a set for each block
    u64 *costly;   // the registers that a GPU would have to keep
    u64 *live;
    u32 most;
} LiveSets;

static void put(u64 *set, Operand operand, bool member) {
    u32 number = operand_slot(operand);
    set[number / 64] = (set[number / 64] & ~(UINT64_C(1) << number % 64)) | (u64)member
                                                                                << number % 64;
}

// The assembler computes again what follows from constants, the thread's indices and the addresses
// of local variables, and packs predicates.
static void find_costly(LiveSets *sets) {
    VEC_EACH (insn, &sets->lower->insns) {
        bool costly = !op_has(insn->op, TRAIT_PURE) && insn->op != OP_LOCAL_WINDOW;
        for (u32 i = 0; i < insn->source_count; i++) {
            u32 number = operand_slot(insn_sources(insn)[i]);
            costly |= operand_is_register(insn_sources(insn)[i]) &&
                      sets->costly[number / 64] >> number % 64 & 1;
        }
        for (u32 i = 0; costly && i < insn->result_count; i++)
            put(sets->costly, insn->arg[i], !operand_is_predicate(insn->arg[i]));
    }
}

// Returns whether more registers are live at the block's entry than were known to be.
static bool walk_back(LiveSets *sets, const BasicBlock *block, u64 *at_entry) {
    for (size_t i = 0; i < sets->size; i++)
        sets->live[i] =
            (block->next == NO_BLOCK ? 0 : sets->at_entry[block->next * sets->size + i]) |
            (block->target == NO_BLOCK ? 0 : sets->at_entry[block->target * sets->size + i]);
    for (u32 at = block->end; at-- > block->begin;) {
        const Insn *insn = &sets->lower->insns.items[at];
        u32 count = 0;
        for (u32 i = 0; i < insn->result_count; i++) put(sets->live, insn->arg[i], false);
        for (size_t i = 0; insn->op == OP_CALL && i < sets->size; i++)
            count += (u32)__builtin_popcountll(sets->live[i] & sets->costly[i]);
        sets->most = MAX(sets->most, count);
        for (u32 i = 0; i < insn->source_count; i++)
            if (operand_is_register(insn_sources(insn)[i]))
                put(sets->live, insn_sources(insn)[i], true);
    }
    bool grew = memcmp(at_entry, sets->live, sets->size * sizeof(u64)) != 0;
    memcpy(at_entry, sets->live, sets->size * sizeof(u64));
    return grew;
}

u32 count_saved_words(Lower *lower) {
    bool calls = false;
    VEC_EACH (insn, &lower->insns) calls |= insn->op == OP_CALL;
    if (!calls) return 0;
    FlowGraph graph = graph_of(lower);
    size_t size = lower->virtual_count / 64 + 1;
    LiveSets sets = {.lower = lower,
                     .size = size,
                     .at_entry = ARENA_NEW(&lower->scratch, u64, (graph.count + 1) * size),
                     .costly = ARENA_NEW(&lower->scratch, u64, size),
                     .live = ARENA_NEW(&lower->scratch, u64, size)};
    find_costly(&sets);
    for (bool grew = true; grew;) {
        grew = false;
        for (u32 i = graph.count; i-- > 0;)
            grew |= walk_back(&sets, &graph.blocks[i], sets.at_entry + i * size);
    }
    return sets.most;
}
