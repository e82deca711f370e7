// A thread may use what tcgen05.ld gives with no tcgen05.wait::ld, and has then waited for that
// load all the same. PTX ISA, "Register dependencies, same thread". This pass marks those uses. A
// move is none, since the assembler removes it.
#include "code/ir/graph.h"

// By virtual register: the index of the load that it comes from, plus one.
static u32 *trace_loads(Lower *lower) {
    u32 *loads = ARENA_NEW(&lower->scratch, u32, lower->virtual_count);
    VEC_EACH (insn, &lower->insns) {
        for (u32 i = 0; insn->op == OP_TMEM_LOAD && i < insn->result_count; i++)
            loads[operand_slot(insn->arg[i])] = (u32)(insn - lower->insns.items) + 1;
        if (insn->op == OP_MOVE && operand_is_register(insn->arg[1]) &&
            loads[operand_slot(insn->arg[1])])
            loads[operand_slot(insn->arg[0])] = loads[operand_slot(insn->arg[1])];
    }
    return loads;
}

// The last of the loads that an instruction reads from, as above.
static u32 load_read_by(const Insn *insn, const u32 *loads) {
    u32 last = 0;
    for (u32 i = 0; insn->op != OP_MOVE && i < insn->source_count; i++)
        if (operand_is_register(insn_sources(insn)[i]))
            last = MAX(last, loads[operand_slot(insn_sources(insn)[i])]);
    return last;
}

void mark_loads_used(Lower *lower) {
    bool any = false;
    VEC_EACH (insn, &lower->insns) any |= insn->op == OP_TMEM_LOAD;
    if (!any) return;
    const Insn *insns = lower->insns.items;
    const u32 *loads = trace_loads(lower);
    const void **markers = ARENA_NEW(&lower->scratch, const void *, lower->insns.count);
    u32 *marked_in = ARENA_NEW(&lower->scratch, u32, lower->insns.count); // the block, plus one
    FlowGraph graph = graph_of(lower);
    for (u32 block = 0; block < graph.count; block++) {
        bool all_waited = false;
        for (u32 at = graph.blocks[block].begin; at < graph.blocks[block].end; at++) {
            u32 load = all_waited ? 0 : load_read_by(&insns[at], loads);
            if (load && marked_in[load - 1] != block + 1) {
                marked_in[load - 1] = block + 1;
                markers[at] = insns[load - 1].detail;
            }
            if (insns[at].op == OP_TMEM_LOAD) all_waited = false, marked_in[at] = 0;
            all_waited |= insns[at].op == OP_TMEM_WAIT && insns[at].mode == OP_TMEM_LOAD;
        }
    }
    insns_insert_markers(lower, OP_TMEM_LOAD_USED, markers);
}
