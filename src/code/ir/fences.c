// A fence with .sync_restrict orders only shared memory, but the race check lets every fence order
// all memory. That can hide a race only where global data is handed over: stored before one
// thread's synchronisation, and loaded after another's. This pass finds the fences where it may be.
#include "code/ir/builder.h"
#include "code/ir/sync.h"

typedef bool InsnTest(const Insn *insn);

// Whether some path through the function leads from an operation of one kind to one of another.
static bool may_precede(Lower *lower, InsnTest *earlier, InsnTest *later) {
    const Insn *insns = lower->insns.items;
    bool *reached = ARENA_NEW(&lower->scratch, bool, lower->insns.count + 1);
    for (bool again = true; again;) {
        again = false;
        for (u32 i = 0; i < lower->insns.count; i++) {
            if (reached[i] && later(&insns[i])) return true;
            if (!reached[i] && !earlier(&insns[i])) continue;
            reached[i + 1] |= !op_has(insns[i].op, TRAIT_LEAVES);
            if (!op_is_branch(insns[i].op) || reached[insns[i].mode]) continue;
            reached[insns[i].mode] = true;
            again |= insns[i].mode <= i;
        }
    }
    return false;
}

static bool is_plain_global(const Site *site) {
    return (site->space == PTX_GLOBAL || site->space == PTX_GENERIC) && !site->semantics &&
           site->proxy == PROXY_GENERIC;
}

static bool stores(const Insn *insn) {
    return insn->op == OP_STORE && is_plain_global(insn->detail);
}
static bool loads(const Insn *insn) { return insn->op == OP_LOAD && is_plain_global(insn->detail); }

static bool is_restricted(const Insn *insn) {
    return insn->op == OP_FENCE && ((const Site *)insn->detail)->space == PTX_SHARED;
}

static bool is_restricted_release(const Insn *insn) {
    return is_restricted(insn) && releases(((const Site *)insn->detail)->semantics);
}

static bool is_restricted_acquire(const Insn *insn) {
    return is_restricted(insn) && acquires(((const Site *)insn->detail)->semantics);
}

static bool synchronises(const Insn *insn) {
    return op_info[insn->op].family == FAMILY_SYNC || insn->op == OP_MBARRIER ||
           insn->op == OP_ASYNC_STORE;
}

void mark_strong_fences(Lower *lower) {
    bool any = false;
    VEC_EACH (insn, &lower->insns) any |= is_restricted(insn);
    if (!any) return;
    bool gives = may_precede(lower, stores, is_restricted_release) &&
                 may_precede(lower, synchronises, loads);
    bool takes = may_precede(lower, stores, synchronises) &&
                 may_precede(lower, is_restricted_acquire, loads);
    VEC_EACH (insn, &lower->insns)
        if ((gives && is_restricted_release(insn)) || (takes && is_restricted_acquire(insn)))
            insn->mode = FENCE_TOO_STRONG;
}
