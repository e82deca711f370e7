// Finds lifetimes one register at a time, walking back from each read to the assignments that
// reach it. The cost is the sum of the lifetimes' lengths in blocks.
#include "code/ir/graph.h"

// A block that assigns a register, or that reads it before assigning it.
typedef struct RegisterMention {
    u32 block;
    bool assigns;
    const struct RegisterMention *next;
} RegisterMention;

typedef struct Liveness {
    FlowGraph graph;
    Lifetime *lifetimes;
    const RegisterMention **mentions;
    u32 *assigning, *live_in; // by block: the register last marked there, plus one
    VEC(u32) work;
} Liveness;

static void extend(Lifetime *lifetime, u32 position) {
    lifetime->first = MIN(lifetime->first, position);
    lifetime->last = MAX(lifetime->last, position);
}

static void mention(Lower *lower, Liveness *liveness, Operand operand, u32 position, bool assigns) {
    if (!operand_is_register(operand)) return;
    u32 number = operand_slot(operand), block = liveness->graph.block_of[position];
    const RegisterMention *last = liveness->mentions[number];
    extend(&liveness->lifetimes[number], position);
    liveness->lifetimes[number].assignments += assigns;
    if (last && last->block == block && (last->assigns || !assigns)) return;
    RegisterMention made = {block, assigns, last};
    liveness->mentions[number] = arena_copy(&lower->scratch, &made, sizeof made);
}

static void make_live(Liveness *liveness, u32 block, u32 mark) {
    if (liveness->live_in[block] == mark) return;
    liveness->live_in[block] = mark;
    VEC_PUSH(&liveness->work, block);
}

static void follow(Liveness *liveness, u32 number) {
    Lifetime *lifetime = &liveness->lifetimes[number];
    u32 mark = number + 1;
    for (const RegisterMention *each = liveness->mentions[number]; each; each = each->next) {
        if (each->assigns)
            liveness->assigning[each->block] = mark;
        else
            make_live(liveness, each->block, mark);
    }
    while (liveness->work.count) {
        u32 index = liveness->work.items[--liveness->work.count];
        const BasicBlock *block = &liveness->graph.blocks[index];
        extend(lifetime, block->begin);
        lifetime->read_unassigned |= index == 0;
        for (u32 i = 0; i < block->predecessor_count; i++) {
            u32 predecessor = block->predecessors[i];
            extend(lifetime, liveness->graph.blocks[predecessor].end - 1);
            if (liveness->assigning[predecessor] != mark) make_live(liveness, predecessor, mark);
        }
    }
}

Lifetime *lifetimes_of(Lower *lower) {
    Arena *scratch = &lower->scratch;
    Liveness liveness = {.graph = graph_of(lower)};
    liveness.lifetimes = ARENA_NEW(scratch, Lifetime, lower->virtual_count);
    liveness.mentions = ARENA_NEW(scratch, const RegisterMention *, lower->virtual_count);
    liveness.assigning = ARENA_NEW(scratch, u32, liveness.graph.count);
    liveness.live_in = ARENA_NEW(scratch, u32, liveness.graph.count);
    for (u32 i = 0; i < lower->virtual_count; i++) liveness.lifetimes[i].first = UINT32_MAX;
    for (u32 i = 0; i < lower->insns.count; i++) {
        const Insn *insn = &lower->insns.items[i];
        for (u32 j = insn->result_count + insn->source_count; j-- > 0;)
            mention(lower, &liveness, insn->arg[j], i, j < insn->result_count);
    }
    for (u32 i = 0; i < lower->virtual_count; i++) follow(&liveness, i);
    VEC_FREE(&liveness.work);
    return liveness.lifetimes;
}
