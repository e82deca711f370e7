// A wgmma works on its registers until it has been waited for, and needs a wgmma.fence after others
// have written them. This pass finds the operations that may break those rules on some path, and
// has the engine test just those as they run. A move is no use of a register: nvcc writes many that
// the assembler removes, so the copy only takes over the state of the original.
#include "code/ir/graph.h"
#include "code/ir/matrix.h"
#include "code/ir/sync.h"

#include <string.h>

enum { PENDING_SUMS = 1, PENDING_FACTOR = 2, PENDING = 3, WRITTEN = 4 };

// What may hold for a register at some point.
typedef struct RegisterState {
    u16 product; // of a pending one: an index in `products`
    u8 commits;  // likewise: the fewest groups that have been committed since
    u8 flags;
} RegisterState;

typedef struct ProductWatch {
    Lower *lower;
    u32 *numbers; // by virtual register: its index among the watched ones plus one, or 0
    u32 count;
    VEC(const Product *) products;
    u16 *product_at;     // by instruction
    const void **misuse; // likewise: the product whose registers it may use too early
} ProductWatch;

static const Product *group_product(const Insn *insn) {
    const Product *product = insn->op == OP_PRODUCT ? insn->detail : NULL;
    return product && product->site ? product : NULL;
}

static u32 factor_words(const Product *product) {
    return product->a_in_memory ? 0 : product->a_words;
}

static bool is_watched(const ProductWatch *watch, Operand operand) {
    return operand_is_register(operand) && watch->numbers[operand_slot(operand)];
}

static bool start_watching(ProductWatch *watch, Operand operand) {
    if (!operand_is_register(operand) || is_watched(watch, operand)) return false;
    watch->numbers[operand_slot(operand)] = ++watch->count;
    return true;
}

// The registers of the products, and those that they are moved from or to.
static void choose_registers(ProductWatch *watch) {
    Insns *insns = &watch->lower->insns;
    VEC_EACH (insn, insns) {
        const Product *product = group_product(insn);
        if (!product) continue;
        watch->product_at[insn - insns->items] = (u16)watch->products.count;
        VEC_PUSH(&watch->products, product);
        for (u32 i = 0; i < insn->result_count + factor_words(product); i++)
            start_watching(watch, insn->arg[i]);
    }
    for (bool again = true; again;) {
        again = false;
        VEC_EACH (insn, insns)
            for (u32 i = 0; insn->op == OP_MOVE && i < 2; i++)
                if (is_watched(watch, insn->arg[i])) again |= start_watching(watch, insn->arg[!i]);
    }
}

static RegisterState *state_of(const ProductWatch *watch, RegisterState *states, Operand operand) {
    return is_watched(watch, operand) ? &states[watch->numbers[operand_slot(operand)] - 1] : NULL;
}

static void step_product(ProductWatch *watch, RegisterState *states, Insn *insn, u32 at) {
    for (u32 i = 0; i < insn->result_count + factor_words(insn->detail); i++) {
        RegisterState *state = state_of(watch, states, insn->arg[i]);
        bool sums = i < insn->result_count;
        if (!state) continue;
        if (state->flags & WRITTEN) insn->mode = PRODUCT_AFTER_WRITE;
        if (!sums && state->flags & PENDING_SUMS)
            watch->misuse[at] = watch->products.items[state->product];
        *state = (RegisterState){watch->product_at[at], 0, sums ? PENDING_SUMS : PENDING_FACTOR};
    }
}

static void step_other(ProductWatch *watch, RegisterState *states, const Insn *insn, u32 at) {
    for (u32 i = insn->result_count + insn->source_count; i-- > 0;) {
        RegisterState *state = state_of(watch, states, insn->arg[i]);
        bool writes = i < insn->result_count;
        if (!state) continue;
        if (state->flags & (writes ? PENDING : PENDING_SUMS))
            watch->misuse[at] = watch->products.items[state->product];
        if (writes) *state = (RegisterState){.flags = WRITTEN};
    }
}

// A fence, a commit or a wait.
static void step_all(const ProductWatch *watch, RegisterState *states, const Insn *insn) {
    u32 kept = 0;
    if (insn->op == OP_ASYNC_WAIT) lower_is_constant(watch->lower, insn->arg[0], &kept);
    for (RegisterState *state = states; state < states + watch->count; state++) {
        if (insn->op == OP_PRODUCT_FENCE)
            state->flags &= ~WRITTEN;
        else if (insn->op == OP_ASYNC_COMMIT)
            state->commits += state->commits < UINT8_MAX;
        else if (state->commits > kept)
            state->flags &= ~PENDING;
    }
}

static void step(ProductWatch *watch, RegisterState *states, u32 at) {
    Insn *insn = &watch->lower->insns.items[at];
    bool of_groups = insn->op == OP_ASYNC_COMMIT || insn->op == OP_ASYNC_WAIT;
    if (insn->op == OP_PRODUCT_FENCE || (of_groups && insn->mode == ASYNC_MATRIX)) {
        step_all(watch, states, insn);
    } else if (group_product(insn)) {
        step_product(watch, states, insn, at);
    } else if (insn->op == OP_MOVE) {
        RegisterState *to = state_of(watch, states, insn->arg[0]),
                      *from = state_of(watch, states, insn->arg[1]);
        if (to) *to = from ? *from : (RegisterState){0};
    } else {
        step_other(watch, states, insn, at);
    }
}

// Returns whether `into` changed.
static bool join(RegisterState *into, const RegisterState *other, u32 count) {
    bool changed = false;
    for (u32 i = 0; i < count; i++) {
        bool later = other[i].flags & PENDING &&
                     (!(into[i].flags & PENDING) || other[i].commits < into[i].commits);
        u8 flags = into[i].flags | other[i].flags;
        changed |= later || flags != into[i].flags;
        if (later) into[i] = other[i];
        into[i].flags = flags;
    }
    return changed;
}

static void find_misuses(ProductWatch *watch) {
    Arena *scratch = &watch->lower->scratch;
    FlowGraph graph = graph_of(watch->lower);
    size_t count = watch->count;
    RegisterState *entries = ARENA_NEW(scratch, RegisterState, graph.count * count);
    RegisterState *states = ARENA_NEW(scratch, RegisterState, count);
    bool *settled = ARENA_NEW(scratch, bool, graph.count);
    for (bool again = true; again;) {
        again = false;
        for (u32 b = 0; b < graph.count; b++) {
            if (settled[b]) continue;
            settled[b] = true;
            memcpy(states, entries + b * count, count * sizeof *states);
            for (u32 at = graph.blocks[b].begin; at < graph.blocks[b].end; at++)
                step(watch, states, at);
            u32 successors[] = {graph.blocks[b].next, graph.blocks[b].target};
            for (u32 *next = successors; next < successors + 2; next++) {
                if (*next >= graph.count || !join(entries + *next * count, states, watch->count))
                    continue;
                settled[*next] = false;
                again = true;
            }
        }
    }
}

void watch_product_registers(Lower *lower) {
    size_t products = 0;
    VEC_EACH (insn, &lower->insns) products += group_product(insn) != NULL;
    // With -G, the compiler itself stores the accumulators straight after each product.
    if (!products || products > UINT16_MAX || lower->function->module->debug) return;
    ProductWatch watch = {.lower = lower,
                          .numbers = ARENA_NEW(&lower->scratch, u32, lower->virtual_count),
                          .product_at = ARENA_NEW(&lower->scratch, u16, lower->insns.count),
                          .misuse = ARENA_NEW(&lower->scratch, const void *, lower->insns.count)};
    choose_registers(&watch);
    find_misuses(&watch);
    insns_insert_markers(lower, OP_PRODUCT_USE, watch.misuse);
    VEC_FREE(&watch.products);
}
