// Orders the basic blocks so that lanes reconverge when the lowest instruction always runs first:
// every branch but a loop's goes forward, and a loop's exits come after all of its body.
#include "code/ir/graph.h"

typedef VEC(u32) BlockNumbers;

typedef struct Ordering {
    FlowGraph graph;
    BlockNumbers order; // reverse postorder
    u32 *rank;          // in `order`; NO_BLOCK if unreachable
    u32 *header;        // of the innermost loop around a block, itself aside; else NO_BLOCK
} Ordering;

static void search(Ordering *ordering, bool *seen) {
    BlockNumbers stack = {0};
    VEC_PUSH(&stack, 0);
    seen[0] = true;
    while (stack.count) {
        const BasicBlock *block = &ordering->graph.blocks[VEC_LAST(&stack)];
        // Visiting the later successor first keeps the compiler's order where that is valid.
        u32 chosen = MAX(block->next, block->target);
        if (chosen == NO_BLOCK || seen[chosen]) chosen = MIN(block->next, block->target);
        if (chosen == NO_BLOCK || seen[chosen]) {
            VEC_PUSH(&ordering->order, stack.items[--stack.count]);
        } else {
            seen[chosen] = true;
            VEC_PUSH(&stack, chosen);
        }
    }
    VEC_FREE(&stack);
    for (size_t i = 0, j = ordering->order.count - 1; i < j; i++, j--) {
        u32 first = ordering->order.items[i];
        ordering->order.items[i] = ordering->order.items[j];
        ordering->order.items[j] = first;
    }
}

// Claims for `header` whatever reaches its back edges. Inner loops have been found already.
static void find_loop(Ordering *ordering, u32 header, BlockNumbers *work) {
    VEC_PUSH(work, header);
    while (work->count) {
        const BasicBlock *block = &ordering->graph.blocks[work->items[--work->count]];
        for (u32 i = 0; i < block->predecessor_count; i++) {
            u32 member = block->predecessors[i];
            while (ordering->header[member] != NO_BLOCK) member = ordering->header[member];
            if (ordering->rank[member] == NO_BLOCK ||
                ordering->rank[member] <= ordering->rank[header])
                continue;
            ordering->header[member] = header;
            VEC_PUSH(work, member);
        }
    }
}

// Each header is followed by its loop's members, in the order that they had.
static void gather_loops(Lower *lower, Ordering *ordering) {
    u32 *size = ARENA_NEW(&lower->scratch, u32, ordering->graph.count);
    u32 *next = ARENA_NEW(&lower->scratch, u32, ordering->graph.count), outer = 0;
    u32 *order = ARENA_NEW(&lower->scratch, u32, ordering->graph.count);
    for (size_t i = ordering->order.count; i-- > 0;) {
        u32 block = ordering->order.items[i];
        size[block]++;
        if (ordering->header[block] != NO_BLOCK) size[ordering->header[block]] += size[block];
    }
    VEC_EACH (block, &ordering->order) {
        u32 *position =
            ordering->header[*block] == NO_BLOCK ? &outer : &next[ordering->header[*block]];
        order[*position] = *block;
        next[*block] = *position + 1;
        *position += size[*block];
    }
    for (size_t i = 0; i < ordering->order.count; i++) ordering->order.items[i] = order[i];
}

// Branches name blocks until all are placed.
static void append_block(Insns *placed, const Insn *insns, const BasicBlock *block, u32 following) {
    for (u32 i = block->begin; i < block->end; i++) VEC_PUSH(placed, insns[i]);
    Insn *last = &VEC_LAST(placed);
    u32 next = block->next;
    if (block->target != NO_BLOCK) last->mode = block->target;
    if (last->op == OP_BRANCH && block->target == following) {
        placed->count--;
    } else if (block->target == following && following != NO_BLOCK) {
        last->op = last->op == OP_BRANCH_IF ? OP_BRANCH_UNLESS : OP_BRANCH_IF;
        last->mode = next;
    } else if (next != NO_BLOCK && next != following) {
        Insn jump = {.op = OP_BRANCH, .arg = last->arg, .mode = next, .place = last->place};
        VEC_PUSH(placed, jump);
    }
}

void flow_order(Lower *lower) {
    Ordering ordering = {.graph = graph_of(lower)};
    u32 count = ordering.graph.count, *starts = ARENA_NEW(&lower->scratch, u32, count);
    ordering.rank = ARENA_NEW(&lower->scratch, u32, count);
    ordering.header = ARENA_NEW(&lower->scratch, u32, count);
    for (u32 i = 0; i < count; i++) ordering.rank[i] = ordering.header[i] = NO_BLOCK;
    search(&ordering, ARENA_NEW(&lower->scratch, bool, count));
    for (u32 i = 0; i < ordering.order.count; i++) ordering.rank[ordering.order.items[i]] = i;
    BlockNumbers work = {0};
    for (size_t i = ordering.order.count; i-- > 0;)
        find_loop(&ordering, ordering.order.items[i], &work);
    VEC_FREE(&work);
    gather_loops(lower, &ordering);

    Insns placed = {0};
    for (size_t i = 0; i < ordering.order.count; i++) {
        u32 block = ordering.order.items[i];
        starts[block] = (u32)placed.count;
        append_block(&placed, lower->insns.items, &ordering.graph.blocks[block],
                     i + 1 < ordering.order.count ? ordering.order.items[i + 1] : NO_BLOCK);
    }
    VEC_EACH (insn, &placed)
        if (op_is_branch(insn->op)) insn->mode = starts[insn->mode];
    VEC_FREE(&lower->insns);
    VEC_FREE(&ordering.order);
    lower->insns = placed;
}
