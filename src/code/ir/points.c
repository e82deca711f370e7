// Under a debugger, each PTX instruction begins with an OP_POINT, at which its lanes can be
// stopped. Each access has an OP_PROBE just before it, where its address is known. No other run has
// either, so the engine needs no test for a debugger.
#include "code/ir/points.h"

#include "code/ir/builder.h"

static void add_marker(Insns *insns, Op op, const Insn *before) {
    VEC_PUSH(insns, (Insn){.op = op,
                           .arg = before->arg,
                           .ptx_index = before->ptx_index,
                           .place = before->place});
}

void points_insert(Lower *lower) {
    Insns marked = {0};
    u32 *moved = ARENA_NEW(&lower->scratch, u32, lower->insns.count), last = UINT32_MAX;
    VEC_EACH (insn, &lower->insns) {
        // A call's first point is that of instruction 0, even if that has no operations.
        if (insn->op != OP_ENTER && last == UINT32_MAX) {
            add_marker(&marked, OP_POINT, insn);
            VEC_LAST(&marked).ptx_index = last = 0;
        }
        moved[insn - lower->insns.items] = (u32)marked.count;
        if (insn->op != OP_ENTER && insn->ptx_index != last) {
            add_marker(&marked, OP_POINT, insn);
            last = insn->ptx_index;
        }
        if (op_is_access(insn->op)) add_marker(&marked, OP_PROBE, insn);
        VEC_PUSH(&marked, *insn);
    }
    VEC_EACH (insn, &marked)
        if (op_is_branch(insn->op)) insn->mode = moved[insn->mode];
    VEC_FREE(&lower->insns);
    lower->insns = marked;
    lower->shows_registers = lower->function->module->debug;
}

const FrameMap *points_map_frame(Lower *lower) {
    Arena *arena = lower_arena(lower);
    FrameVariable *variables = ARENA_NEW(arena, FrameVariable, lower->homes.count + 1);
    FrameMap map = {
        arena_copy(arena, lower->first_virtual, (lower->body->register_count + 1) * sizeof(u32)),
        variables, 0};
    for (size_t i = 0; i < lower->homes.capacity; i++) {
        const Home *home = lower->homes.entries[i].value;
        if (home && home->in_memory)
            variables[map.variable_count++] =
                (FrameVariable){home->variable->name, home->offset, (u32)home->variable->size};
    }
    return arena_copy(arena, &map, sizeof map);
}
