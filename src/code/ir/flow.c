// Orders the basic blocks so that lanes reconverge when the lowest instruction always runs first:
// every branch but a loop's goes forward, and a loop's exits come after all of its body.
#include "code/ir/graph.h"

typedef VEC(u32) Numbers;

typedef struct Flow {
    Graph graph;
    Numbers order; // reverse postorder
    u32 *rank;     // in `order`; NO_BLOCK if unreachable
    u32 *header;   // of the innermost loop around a block, itself aside; else NO_BLOCK
} Flow;

static void search(Flow *flow, bool *seen) {
    Numbers stack = {0};
    VEC_PUSH(&stack, 0);
    seen[0] = true;
    while (stack.count) {
        const BasicBlock *block = &flow->graph.blocks[VEC_LAST(&stack)];
        // Visiting the later successor first keeps the compiler's order where that is valid.
        u32 chosen = MAX(block->next, block->target);
        if (chosen == NO_BLOCK || seen[chosen]) chosen = MIN(block->next, block->target);
        if (chosen == NO_BLOCK || seen[chosen]) {
            VEC_PUSH(&flow->order, stack.items[--stack.count]);
        } else {
            seen[chosen] = true;
            VEC_PUSH(&stack, chosen);
        }
    }
    VEC_FREE(&stack);
    for (size_t i = 0, j = flow->order.count - 1; i < j; i++, j--) {
        u32 first = flow->order.items[i];
        flow->order.items[i] = flow->order.items[j];
        flow->order.items[j] = first;
    }
}

// Claims for `header` whatever reaches its back edges. Inner loops have been found already.
static void find_loop(Flow *flow, u32 header, Numbers *work) {
    VEC_PUSH(work, header);
    while (work->count) {
        const BasicBlock *block = &flow->graph.blocks[work->items[--work->count]];
        for (u32 i = 0; i < block->predecessor_count; i++) {
            u32 member = block->predecessors[i];
            while (flow->header[member] != NO_BLOCK) member = flow->header[member];
            if (flow->rank[member] == NO_BLOCK || flow->rank[member] <= flow->rank[header])
                continue;
            flow->header[member] = header;
            VEC_PUSH(work, member);
        }
    }
}

// Each header is followed by its loop's members, in the order that they had.
static void gather_loops(Lower *lower, Flow *flow) {
    u32 *size = ARENA_NEW(&lower->scratch, u32, flow->graph.count);
    u32 *next = ARENA_NEW(&lower->scratch, u32, flow->graph.count), outer = 0;
    u32 *order = ARENA_NEW(&lower->scratch, u32, flow->graph.count);
    for (size_t i = flow->order.count; i-- > 0;) {
        u32 block = flow->order.items[i];
        size[block]++;
        if (flow->header[block] != NO_BLOCK) size[flow->header[block]] += size[block];
    }
    VEC_EACH (block, &flow->order) {
        u32 *position = flow->header[*block] == NO_BLOCK ? &outer : &next[flow->header[*block]];
        order[*position] = *block;
        next[*block] = *position + 1;
        *position += size[*block];
    }
    for (size_t i = 0; i < flow->order.count; i++) flow->order.items[i] = order[i];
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
    Flow flow = {.graph = graph_of(lower)};
    u32 count = flow.graph.count, *starts = ARENA_NEW(&lower->scratch, u32, count);
    flow.rank = ARENA_NEW(&lower->scratch, u32, count);
    flow.header = ARENA_NEW(&lower->scratch, u32, count);
    for (u32 i = 0; i < count; i++) flow.rank[i] = flow.header[i] = NO_BLOCK;
    search(&flow, ARENA_NEW(&lower->scratch, bool, count));
    for (u32 i = 0; i < flow.order.count; i++) flow.rank[flow.order.items[i]] = i;
    Numbers work = {0};
    for (size_t i = flow.order.count; i-- > 0;) find_loop(&flow, flow.order.items[i], &work);
    VEC_FREE(&work);
    gather_loops(lower, &flow);

    Insns placed = {0};
    for (size_t i = 0; i < flow.order.count; i++) {
        u32 block = flow.order.items[i];
        starts[block] = (u32)placed.count;
        append_block(&placed, lower->insns.items, &flow.graph.blocks[block],
                     i + 1 < flow.order.count ? flow.order.items[i + 1] : NO_BLOCK);
    }
    VEC_EACH (insn, &placed)
        if (op_is_branch(insn->op)) insn->mode = starts[insn->mode];
    VEC_FREE(&lower->insns);
    VEC_FREE(&flow.order);
    lower->insns = placed;
}
