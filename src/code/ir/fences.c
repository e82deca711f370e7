// A fence with .sync_restrict orders only shared memory, but the race check lets every fence order
// all memory. That can hide a race only where global data is handed over: stored before one
// thread's synchronisation, and loaded after another's. This pass finds the fences where it may be.
#include "code/ir/builder.h"
#include "code/ir/sync.h"

typedef bool InsnTest(const Insn *insn);

// Whether some path through the function leads from an operation of one kind to one of another,
// and passes none of a third.
static bool may_lead(Lower *lower, InsnTest *earlier, InsnTest *later, InsnTest *avoided) {
    const Insn *insns = lower->insns.items;
    bool *reached = ARENA_NEW(&lower->scratch, bool, lower->insns.count + 1);
    for (bool again = true; again;) {
        again = false;
        for (u32 i = 0; i < lower->insns.count; i++) {
            if (reached[i] && later(&insns[i])) return true;
            if ((!reached[i] && !earlier(&insns[i])) || (avoided && avoided(&insns[i]))) continue;
            reached[i + 1] |= !op_has(insns[i].op, TRAIT_LEAVES);
            if (!op_is_branch(insns[i].op) || reached[insns[i].mode]) continue;
            reached[insns[i].mode] = true;
            again |= insns[i].mode <= i;
        }
    }
    return false;
}

static bool may_precede(Lower *lower, InsnTest *earlier, InsnTest *later) {
    return may_lead(lower, earlier, later, NULL);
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

// A fence orders nothing but by way of a relaxed operation, which may also lie in another function.
static bool is_relaxed(const Insn *insn) {
    if (insn->op == OP_CALL || insn->op == OP_RETURN) return true;
    if (insn->op != OP_MBARRIER && insn->op != OP_CLUSTER_ARRIVE && insn->op != OP_CLUSTER_WAIT &&
        !op_is_access(insn->op))
        return insn->op == OP_ASYNC_STORE;
    Semantics semantics = ((const Site *)insn->detail)->semantics;
    return semantics && (op_is_access(insn->op) || semantics == SEMANTICS_RELAXED);
}

static bool is_relaxed_read(const Insn *insn) {
    u32 step = insn->mode & MBARRIER_STEP_MASK;
    if (insn->op == OP_MBARRIER && step != MBARRIER_TEST && step != MBARRIER_TEST_PARITY)
        return false;
    return insn->op != OP_CLUSTER_ARRIVE && insn->op != OP_STORE && is_relaxed(insn);
}

// These release all that an earlier fence would have.
static bool releases_to_cluster(const Insn *insn) {
    return insn->op == OP_CLUSTER_ARRIVE && !is_relaxed(insn);
}
static bool releases_to_block(const Insn *insn) {
    return releases_to_cluster(insn) || (insn->op == OP_BARRIER && insn->mode & BARRIER_PLAIN);
}

static u32 mode_of_releases(Lower *lower) {
    if (!may_precede(lower, stores, is_restricted_release) ||
        !may_precede(lower, synchronises, loads))
        return 0;
    if (may_lead(lower, is_restricted_release, is_relaxed, releases_to_block))
        return FENCE_TOO_STRONG;
    return may_lead(lower, is_restricted_release, is_relaxed, releases_to_cluster)
               ? FENCE_TOO_STRONG_FOR_CLUSTER
               : 0;
}

void mark_strong_fences(Lower *lower) {
    bool any = false;
    VEC_EACH (insn, &lower->insns) any |= is_restricted(insn);
    if (!any) return;
    u32 gives = mode_of_releases(lower);
    bool takes = may_precede(lower, stores, synchronises) &&
                 may_precede(lower, is_relaxed_read, is_restricted_acquire) &&
                 may_precede(lower, is_restricted_acquire, loads);
    VEC_EACH (insn, &lower->insns) {
        if (is_restricted_release(insn)) insn->mode = gives;
        if (takes && is_restricted_acquire(insn)) insn->mode = FENCE_TOO_STRONG;
    }
}
