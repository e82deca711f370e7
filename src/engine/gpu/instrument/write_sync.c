// Writes barriers, warp operations, loops and exits, so that a faulty kernel is noticed and ends.
#include "engine/gpu/instrument/builder.h"

enum {
    WATCH_EVERY = 1 << 10, // turns of loops
    MOST_IDLE_TURNS = 1 << 18,
    MOST_IDLE_TIME = 1 << 16, // in units of 2^16 cycles
};

// Each thread leaves its barrier's number in one word, so if they differ, some find another's.
void write_barrier(Builder *builder, const KernelStep *step) {
    const PtxInstruction *instruction = &step->instruction;
    if (!checks(builder, CHECK_SYNC | CHECK_RACE)) {
        put_instruction(builder, step, "", NULL, NULL);
        return;
    }
    if (builder->barriers > 1) {
        put(builder, "bfe.u32 w0, me, %d, 1; mad.lo.s32 w0, w0, 4, control;", ME_BARRIERS_SHIFT);
        put(builder, "st.volatile.shared.u32 [w0], %u; barrier.sync 0;", step->index);
        put(builder, "ld.volatile.shared.u32 w1, [w0]; setp.ne.or.u32 bad, w1, %u, bad;",
            step->index);
        // The GPU faults if a plain barrier meets one that reduces.
        if (builder->reduces) put_give_up(builder, "bad");
    }
    if (step->assigns)
        put(builder, "barrier.red.%s %s, 0, %s;",
            step->decoded.kind == BARRIER_COUNT ? "popc.u32"
            : step->decoded.kind == BARRIER_AND ? "and.pred"
                                                : "or.pred",
            text_of_operand(builder, instruction->operands),
            text_of_operand(builder, instruction->operands + 2));
    else if (builder->barriers == 1)
        put(builder, "barrier.sync 0;");
    put(builder, "or.b32 me, me, %u; add.s32 me, me, %u;",
        low_bits(ME_SYNCS_BITS) << ME_SYNCS_SHIFT, 1U << ME_SYNCS_SHIFT);
}

// Leaves in `party` the lanes that take part. Those that are not together wait for each other in
// software, where the wait can be given up.
static void gather_lanes(Builder *builder, const KernelStep *step, const char *mask,
                         bool constant) {
    u32 number = step_number(builder, step);
    put(builder, "activemask.b32 party;");
    if (!constant) put(builder, "match.any.sync.b32 party, %s, party;", mask);
    put(builder, "and.b32 w4, %s, members; setp.eq.u32 p0, party, w4; @p0 bra together%u;", mask,
        number);
    put(builder, "call (party), gather, (warp_control, w4, %u, verdict); setp.eq.u32 p0, party, 0;",
        number);
    put_give_up(builder, "p0");
    put(builder, "together%u:", number);
}

void write_gathering(Builder *builder, const KernelStep *step, const PtxOperand *mask) {
    u32 value = UINT32_MAX, number = step_number(builder, step);
    bool constant = !mask || constant_of(builder, mask, &value),
         whole = constant && value == UINT32_MAX;
    if (!checks(builder, CHECK_SYNC) || (whole && number < builder->converged_until)) return;
    gather_lanes(builder, step,
                 constant ? builder_format(builder, "%u", value) : text_of_operand(builder, mask),
                 constant);
    builder->converged_until = whole && !step->instruction.guard ? number + 1 : 0;
    while (builder->converged_until &&
           !breaks_straight_line(&builder->steps.items[builder->converged_until]))
        builder->converged_until++;
}

// A lane that reads from one outside the party gets an undefined value. PTX ISA, "shfl.sync".
static void check_shuffle(Builder *builder, const KernelStep *step) {
    const PtxInstruction *instruction = &step->instruction;
    const char *limits = text_of_operand(builder, instruction->operands + 3);
    u32 number = step_number(builder, step);
    ShuffleKind kind = step->decoded.kind;
    bool up = kind == SHUFFLE_UP;
    put(builder, "setp.eq.u32 p0, party, -1; @p0 bra full%u;", number);
    put(builder, "mov.b32 w0, %s; mov.b32 w1, %s; and.b32 w0, w0, 31; bfe.u32 w2, w1, 8, 5;",
        text_of_operand(builder, instruction->operands + 2), limits);
    put(builder,
        "and.b32 w3, lane, w2; xor.b32 w2, w2, 31; and.b32 w1, w1, w2; or.b32 w1, w1, w3;");
    put(builder, "%s;",
        up                     ? "sub.s32 w0, lane, w0"
        : kind == SHUFFLE_DOWN ? "add.s32 w0, lane, w0"
        : kind == SHUFFLE_XOR  ? "xor.b32 w0, lane, w0"
                               : "and.b32 w0, w0, w2; or.b32 w0, w0, w3");
    put(builder, "setp.%s.s32 p0, w0, w1; selp.b32 w0, w0, lane, p0;", up ? "ge" : "le");
    put(builder, "bfe.u32 w0, party, w0, 1; setp.eq.or.u32 bad, w0, 0, bad; full%u:", number);
}

void write_collective(Builder *builder, const KernelStep *step) {
    const PtxInstruction *instruction = &step->instruction;
    const PtxOperand *mask = &instruction->operands[instruction->operand_count - 1];
    write_gathering(builder, step, step->decoded.effects & EFFECT_ALIGNED ? NULL : mask);
    if (checks(builder, CHECK_SYNC) && step->decoded.opcode == OPCODE_SHFL)
        check_shuffle(builder, step);
    put_instruction(builder, step, "", NULL, NULL);
    if (step->assigns || !checks(builder, CHECK_RACE)) return;
    // A __syncwarp of part of a warp is taken to order nothing.
    put(builder, "and.b32 w0, %s, members; setp.eq.u32 p0, w0, members;",
        text_of_operand(builder, mask));
    put(builder, "shr.u32 w0, me, %d; add.s32 w0, w0, 1; @p0 bfi.b32 me, w0, me, %d, %d;",
        ME_SYNCS_SHIFT, ME_SYNCS_SHIFT, ME_SYNCS_BITS);
}

// A load or an atomic whose result may tell the thread to stop waiting.
static bool polls(const Builder *builder, const KernelStep *step) {
    const PtxOperand *result = step->instruction.operands;
    return step->kind == STEP_ACCESS && step->assigns && step->access.warp == MEETING_STRONG &&
           (result->kind != PTX_OPERAND_REG || register_of(builder, result)->is_read);
}

void write_poll(Builder *builder, const KernelStep *step) {
    if (!polls(builder, step)) return;
    const PtxOperand *result = step->instruction.operands;
    const PtxOperand *parts[] = {address_of(step)->items, result->count ? result->items : result};
    for (u32 i = 0; i < COUNT_OF(parts); i++) {
        u32 bits = parts[i]->kind == PTX_OPERAND_REG ? register_bits(builder, parts[i]) : 0;
        if (bits < 16 || bits > 64) continue;
        const char *scratch = bits == 64 ? "d0" : bits == 32 ? "w0" : "h0";
        put(builder, "mov.b%u %s, %s; cvt.u32.u%u w0, %s; add.s32 polled, polled, w0;", bits,
            scratch, text_of_operand(builder, parts[i]), bits, scratch);
    }
}

// Whether the step is of the kind that a loop needs just to look at a flag.
static bool only_tests(const KernelStep *step) {
    switch (step->decoded.opcode) {
    case OPCODE_LD:
    case OPCODE_LDU:
    case OPCODE_MOV:
    case OPCODE_SETP:
    case OPCODE_CVTA:
    case OPCODE_CVTA_TO:
    case OPCODE_CVT:
    case OPCODE_AND:
    case OPCODE_NOT: return true;
    default: return false;
    }
}

bool may_wait(const Builder *builder, const KernelStep *branch) {
    bool computes = false;
    if (branch->kind != STEP_BRANCH || branch->target > step_number(builder, branch)) return false;
    for (const KernelStep *step = &builder->steps.items[branch->target]; step < branch; step++) {
        if (polls(builder, step)) return true;
        computes |= step->assigns && !only_tests(step);
    }
    return !computes;
}

// After a fault anywhere, a loop may be running on nonsense. And a thread whose polls give the same
// for very long may be in a deadlock.
void write_loop_watch(Builder *builder, const KernelStep *branch) {
    u32 n = step_number(builder, branch);
    bool waits = may_wait(builder, branch);
    if (waits) {
        put(builder,
            "sub.s32 w0, polled, sum%u; setp.eq.u32 p0, w0, last%u; mov.b32 sum%u, polled;", n, n,
            n);
        put(builder, "mov.b32 last%u, w0; add.s32 idle%u, idle%u, 1;", n, n, n);
        put(builder, "@!p0 mov.b32 idle%u, 0; @!p0 mov.b32 since%u, 0;", n, n);
        put(builder, "and.b32 w0, idle%u, %d; setp.eq.u32 p0, w0, %d;", n, WATCH_EVERY - 1,
            WATCH_EVERY - 1);
    }
    put(builder,
        "add.s32 turns, turns, 1; and.b32 w0, turns, %d; setp.eq%s.u32 p0, w0, 0%s; @!p0 bra "
        "watched%u;",
        WATCH_EVERY - 1, waits ? ".or" : "", waits ? ", p0" : "", n);
    put(builder, "ld.volatile.global.u32 w0, [verdict]; setp.ne.or.u32 bad, w0, 0, bad;");
    if (waits) {
        put(builder,
            "mov.u64 d0, %%clock64; shr.u64 d0, d0, 16; cvt.u32.u64 w0, d0; or.b32 w0, w0, 1;");
        put(builder,
            "setp.eq.u32 p0, since%u, 0; @p0 mov.b32 since%u, w0; sub.s32 w0, w0, since%u;", n, n,
            n);
        put(builder, "setp.gt.or.s32 bad, w0, %d, bad; setp.gt.or.u32 bad, idle%u, %d, bad;",
            MOST_IDLE_TIME, n, MOST_IDLE_TURNS);
    }
    put_give_up(builder, "bad");
    put(builder, "watched%u:", n);
}

void write_exit(Builder *builder) {
    if (builder->collectives && checks(builder, CHECK_SYNC)) {
        put(builder, "shl.b32 w0, 1, lane; not.b32 w0, w0; mad.lo.s32 w1, lane, 4, warp_control;");
        put(builder, "st.volatile.shared.b32 [w1], w0;");
    }
    put(builder, "@bad red.global.max.u32 [verdict], number; exit;");
}
