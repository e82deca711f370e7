#include "code/ir/graph.h"

#include <string.h>

static void find_predecessors(Lower *lower, FlowGraph *graph) {
    for (int filling = 0; filling < 2; filling++) {
        for (u32 i = 0; i < graph->count; i++) {
            u32 successors[] = {graph->blocks[i].next, graph->blocks[i].target};
            for (u32 j = 0; j < 2; j++) {
                if (successors[j] == NO_BLOCK) continue;
                BasicBlock *successor = &graph->blocks[successors[j]];
                if (filling) successor->predecessors[successor->predecessor_count] = i;
                successor->predecessor_count++;
            }
        }
        for (BasicBlock *block = graph->blocks; !filling && block < graph->blocks + graph->count;
             block++) {
            block->predecessors = ARENA_NEW(&lower->scratch, u32, block->predecessor_count + 1);
            block->predecessor_count = 0;
        }
    }
}

FlowGraph graph_of(Lower *lower) {
    const Insn *insns = lower->insns.items;
    u32 count = (u32)lower->insns.count;
    bool *leads = ARENA_NEW(&lower->scratch, bool, count + 1);
    FlowGraph graph = {.block_of = ARENA_NEW(&lower->scratch, u32, count)};
    leads[0] = true;
    for (u32 i = 0; i < count; i++) {
        if (op_is_branch(insns[i].op)) leads[insns[i].mode] = leads[i + 1] = true;
        if (op_has(insns[i].op, TRAIT_LEAVES)) leads[i + 1] = true;
    }
    for (u32 i = 0; i < count; i++) graph.block_of[i] = (graph.count += leads[i]) - 1;
    graph.blocks = ARENA_NEW(&lower->scratch, BasicBlock, graph.count);
    for (u32 i = 0; i < count; i++) {
        BasicBlock *block = &graph.blocks[graph.block_of[i]];
        if (leads[i]) block->begin = i;
        block->end = i + 1;
        block->next = op_has(insns[i].op, TRAIT_LEAVES) ? NO_BLOCK : graph.block_of[i] + 1;
        block->target = op_is_branch(insns[i].op) ? graph.block_of[insns[i].mode] : NO_BLOCK;
    }
    find_predecessors(lower, &graph);
    return graph;
}

void insns_compact(Lower *lower, const bool *drop) {
    u32 *moved = ARENA_NEW(&lower->scratch, u32, lower->insns.count), kept = 0;
    for (u32 i = 0; i < lower->insns.count; i++) {
        moved[i] = kept;
        if (!drop[i]) lower->insns.items[kept++] = lower->insns.items[i];
    }
    lower->insns.count = kept;
    VEC_EACH (insn, &lower->insns)
        if (op_is_branch(insn->op)) insn->mode = moved[insn->mode];
}

void insns_insert(Lower *lower, u32 at, const Insn *added, u32 count) {
    size_t later = lower->insns.count - at;
    VEC_EACH (insn, &lower->insns)
        if (op_is_branch(insn->op)) insn->mode += count;
    for (u32 i = 0; i < count; i++) VEC_PUSH(&lower->insns, added[i]);
    memmove(lower->insns.items + at + count, lower->insns.items + at, later * sizeof(Insn));
    memcpy(lower->insns.items + at, added, count * sizeof(Insn));
}

void insns_insert_markers(Lower *lower, Op op, const void *const *details) {
    Insns all = {0};
    u32 *moved = ARENA_NEW(&lower->scratch, u32, lower->insns.count);
    for (u32 at = 0; at < lower->insns.count; at++) {
        const Insn *insn = &lower->insns.items[at];
        moved[at] = (u32)all.count;
        if (details[at])
            VEC_PUSH(
                &all,
                (Insn){.op = op, .arg = insn->arg, .detail = details[at], .place = insn->place});
        VEC_PUSH(&all, *insn);
    }
    VEC_EACH (insn, &all)
        if (op_is_branch(insn->op)) insn->mode = moved[insn->mode];
    VEC_FREE(&lower->insns);
    lower->insns = all;
}
