// Writes barriers, so that a kernel that misuses one is noticed, and ends.
#include "engine/gpu/instrument/builder.h"

enum { BARRIER_COUNT_OF_BLOCK = 16 };

// Warps of a sampled kernel often have roles, and meet at different instructions.
bool compares_barriers(const Builder *builder) {
    return builder->forking_intervals && checks(builder, CHECK_SYNC | CHECK_RACE) &&
           (!is_sampled(builder) || builder->reduces);
}

// cooperative_groups lets thread 0 add to the grid's barrier and then poll it, between two barriers
// of the block. So once that thread has polled, each of its arrivals is a round that has been
// passed.
void write_grid_barrier_use(Builder *builder, const KernelStep *access) {
    if (!has_one_root(&access->access)) return;
    const Root *root = &builder->instrumented->roots[__builtin_ctzll(access->access.from.roots)];
    if (root->variable || root->param_offset != ROOT_GRID_BARRIER) return;
    put(builder, "%s%s;",
        text_of_guard(builder, access->instruction.guard
                                   ? text_of_operand(builder, access->instruction.guard)
                                   : NULL),
        access_stores(&access->access) ? "add.s32 arrivals, arrivals, 1"
                                       : "mov.u32 rounds, arrivals");
}

// Each round gives the blocks new stamps, so the race cells of earlier rounds count as empty.
static void take_stamp_of_round(Builder *builder) {
    PUT_TABLE_LOAD(builder, "w2", most_rounds);
    PUT_TABLE_LOAD(builder, "w3", first_stamp);
    put(builder,
        "ld.volatile.shared.u32 w1, [w4+%d]; min.u32 w1, w1, w2; mad.lo.s32 w1, w1, blocks, w3;",
        CONTROL_ROUNDS);
    put(builder, "sub.s32 stamp, stamp, first_stamp; shl.b32 first_stamp, w1, 3; add.s32 stamp, "
                 "stamp, first_stamp;");
}

void write_barrier(Builder *builder, const KernelStep *step) {
    const PtxInstruction *instruction = &step->instruction;
    if (!checks(builder, CHECK_SYNC | CHECK_RACE)) {
        put_instruction(builder, step, "", NULL, NULL);
        return;
    }
    put(builder, "bfe.u32 w4, me, %d, 1; mad.lo.s32 w4, w4, 4, control;", ME_BARRIERS_SHIFT);
    if (builder->grid_barriers)
        put(builder, "setp.eq.u32 p0, thread, 0; @p0 st.volatile.shared.u32 [w4+%d], rounds;",
            CONTROL_ROUNDS);
    // Each thread leaves its barrier's number in one word, so if they differ, some find another's.
    bool compares = compares_barriers(builder) &&
                    (builder->reduces || step->access.intervals & builder->forking_intervals);
    if (compares) {
        put(builder, "st.volatile.shared.u32 [w4+%d], %u; barrier.sync 0;", CONTROL_BARRIERS,
            step->index);
        put(builder, "ld.volatile.shared.u32 w1, [w4+%d]; setp.ne.u32 p0, w1, %u;",
            CONTROL_BARRIERS, step->index);
        // The GPU faults if a plain barrier meets one that reduces.
        if (builder->reduces)
            put_give_up(builder, "p0");
        else
            put_suspicion(builder, SUSPECT_SYNC, "p0");
    }
    if (step->assigns)
        put(builder, "barrier.red.%s %s, 0, %s;",
            step->decoded.kind == BARRIER_COUNT ? "popc.u32"
            : step->decoded.kind == BARRIER_AND ? "and.pred"
                                                : "or.pred",
            text_of_operand(builder, instruction->operands),
            text_of_operand(builder, instruction->operands + 2));
    else if (!compares)
        put(builder, "barrier.sync 0;");
    if (builder->grid_barriers) take_stamp_of_round(builder);
    put(builder, "or.b32 me, me, %u; add.s32 me, me, %u;",
        low_bits(ME_SYNCS_BITS) << ME_SYNCS_SHIFT, 1U << ME_SYNCS_SHIFT);
}

// The GPU's own barrier would wait for ever for warps that do not come. This one is a word, with
// the threads that have come in its low half and the number of the round in its high one.
void write_counted_barrier(Builder *builder, const KernelStep *step) {
    const PtxOperand *operands = step->instruction.operands;
    const char *retry = new_label(builder), *counted = new_label(builder);
    put(builder,
        "mov.b32 w3, %s; and.b32 w3, w3, %d; mad.lo.s32 w3, w3, 4, control; add.s32 w3, w3, %d;",
        text_of_operand(builder, operands), BARRIER_COUNT_OF_BLOCK - 1, CONTROL_COUNTED);
    put(builder, "fence.acq_rel.cta; bar.warp.sync members; mov.pred p0, 1; vote.sync.ballot.b32 "
                 "party, p0, members;");
    put(builder, "bfind.u32 w5, party; mov.u32 w4, 0; setp.ne.u32 p0, w5, lane; @p0 bra %s;",
        counted);
    put(builder,
        "fence.acq_rel.cta; %s: ld.volatile.shared.u32 w4, [w3]; add.s32 w1, w4, 32; and.b32 w2, "
        "w1, 0xffff;",
        retry);
    put(builder, "setp.ge.u32 p0, w2, %s; or.b32 w2, w4, 0xffff; @p0 add.s32 w1, w2, 1;",
        text_of_operand(builder, operands + 1));
    put(builder, "atom.shared.cas.b32 w1, [w3], w4, w1; setp.ne.u32 p0, w1, w4; @p0 bra %s;",
        retry);
    put(builder, "%s: shfl.sync.idx.b32 w4, w4, w5, 31, members;", counted);
    if (step->decoded.kind == BARRIER_ARRIVE) return;
    const char *wait = new_label(builder);
    put(builder,
        "%s: ld.volatile.shared.u32 w1, [w3]; xor.b32 w1, w1, w4; setp.gt.u32 p3, w1, 0xffff;",
        wait);
    write_patience(builder, "p3");
    put(builder, "@!p3 bra %s; fence.acq_rel.cta; bar.warp.sync members;", wait);
}

// It is written without .aligned, since the checks may have parted the lanes.
void write_cluster_barrier(Builder *builder, const KernelStep *step) {
    bool arrives = step->decoded.opcode == OPCODE_BARRIER_CLUSTER_ARRIVE;
    // A second arrival, or a wait without one, could hang.
    put(builder, "xor.pred p0, arrived, %d;", !arrives);
    put_give_up(builder, "p0");
    put(builder, "barrier.cluster.%s; mov.pred arrived, %d;", arrives ? "arrive" : "wait", arrives);
}

// The GPU faults on an access to a block that has exited, so a block's last thread waits for the
// rest of the cluster. The sample reports a program that does not.
void write_cluster_exit(Builder *builder) {
    if (!builder->clusters) return;
    const char *label = new_label(builder);
    put(builder, "atom.shared.add.u32 w0, [control+%d], 1; add.s32 w0, w0, 1;", CONTROL_EXITED);
    put(builder, "setp.ne.u32 p0, w0, threads; @p0 bra %s;", label);
    put(builder, "@!arrived barrier.cluster.arrive; barrier.cluster.wait; %s:", label);
}
