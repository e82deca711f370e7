// Writes barriers, warp operations, loops and exits, so that a faulty kernel is noticed and ends.
#include "engine/gpu/instrument/builder.h"

#include <string.h>

enum {
    WATCH_EVERY = 1 << 10, // turns of loops
    MOST_IDLE_TURNS = 1 << 18,
    MOST_IDLE_TIME = 1 << 16, // in units of 2^16 cycles
};

// Each thread leaves its barrier's number in one word, so if they differ, some find another's.
void write_barrier(Draft *draft, const Step *step) {
    const PtxInstruction *instruction = &step->instruction;
    if (!checks(draft, CHECK_SYNC | CHECK_RACE)) {
        put_instruction(draft, step, "", NULL, NULL);
        return;
    }
    if (draft->barriers > 1) {
        put(draft, "bfe.u32 w0, me, %d, 1; mad.lo.s32 w0, w0, 4, control;", ME_BARRIERS_SHIFT);
        put(draft, "st.volatile.shared.u32 [w0], %u; barrier.sync 0;", step->index);
        put(draft, "ld.volatile.shared.u32 w1, [w0]; setp.ne.or.u32 bad, w1, %u, bad;",
            step->index);
        // The GPU faults if a plain barrier meets one that reduces.
        if (draft->reduces) put_give_up(draft, "bad");
    }
    if (step->assigns)
        put(draft, "barrier.red.%s %s, 0, %s;",
            has_qualifier(instruction, " popc ")  ? "popc.u32"
            : has_qualifier(instruction, " and ") ? "and.pred"
                                                  : "or.pred",
            text_of_operand(draft, instruction->operands),
            text_of_operand(draft, instruction->operands + 2));
    else if (draft->barriers == 1)
        put(draft, "barrier.sync 0;");
    put(draft, "or.b32 me, me, %u; add.s32 me, me, %u;", low_bits(ME_SYNCS_BITS) << ME_SYNCS_SHIFT,
        1U << ME_SYNCS_SHIFT);
}

// Leaves in `party` the lanes that take part. Those that are not together wait for each other in
// software, where the wait can be given up.
static void gather_lanes(Draft *draft, const Step *step, const char *mask, bool constant) {
    u32 number = step_number(draft, step);
    put(draft, "activemask.b32 party;");
    if (!constant) put(draft, "match.any.sync.b32 party, %s, party;", mask);
    put(draft, "and.b32 w4, %s, members; setp.eq.u32 p0, party, w4; @p0 bra together%u;", mask,
        number);
    put(draft, "call (party), gather, (warp_control, w4, %u, verdict); setp.eq.u32 p0, party, 0;",
        number);
    put_give_up(draft, "p0");
    put(draft, "together%u:", number);
}

void write_gathering(Draft *draft, const Step *step, const PtxOperand *mask) {
    u32 value = UINT32_MAX, number = step_number(draft, step);
    bool constant = !mask || constant_of(draft, mask, &value),
         whole = constant && value == UINT32_MAX;
    if (!checks(draft, CHECK_SYNC) || (whole && number < draft->converged_until)) return;
    gather_lanes(draft, step,
                 constant ? draft_format(draft, "%u", value) : text_of_operand(draft, mask),
                 constant);
    draft->converged_until = whole && !step->instruction.guard ? number + 1 : 0;
    while (draft->converged_until &&
           !breaks_straight_line(&draft->steps.items[draft->converged_until]))
        draft->converged_until++;
}

// A lane that reads from one outside the party gets an undefined value. PTX ISA, "shfl.sync".
static void check_shuffle(Draft *draft, const Step *step) {
    const PtxInstruction *instruction = &step->instruction;
    const char *limits = text_of_operand(draft, instruction->operands + 3);
    u32 number = step_number(draft, step);
    bool up = has_qualifier(instruction, " up ");
    put(draft, "setp.eq.u32 p0, party, -1; @p0 bra full%u;", number);
    put(draft, "mov.b32 w0, %s; mov.b32 w1, %s; and.b32 w0, w0, 31; bfe.u32 w2, w1, 8, 5;",
        text_of_operand(draft, instruction->operands + 2), limits);
    put(draft, "and.b32 w3, lane, w2; xor.b32 w2, w2, 31; and.b32 w1, w1, w2; or.b32 w1, w1, w3;");
    put(draft, "%s;",
        up                                     ? "sub.s32 w0, lane, w0"
        : has_qualifier(instruction, " down ") ? "add.s32 w0, lane, w0"
        : has_qualifier(instruction, " bfly ") ? "xor.b32 w0, lane, w0"
                                               : "and.b32 w0, w0, w2; or.b32 w0, w0, w3");
    put(draft, "setp.%s.s32 p0, w0, w1; selp.b32 w0, w0, lane, p0;", up ? "ge" : "le");
    put(draft, "bfe.u32 w0, party, w0, 1; setp.eq.or.u32 bad, w0, 0, bad; full%u:", number);
}

void write_collective(Draft *draft, const Step *step) {
    const PtxInstruction *instruction = &step->instruction;
    const PtxOperand *mask = &instruction->operands[instruction->operand_count - 1];
    write_gathering(draft, step, has_qualifier(instruction, " aligned ") ? NULL : mask);
    if (checks(draft, CHECK_SYNC) && !strcmp(instruction->opcode, "shfl"))
        check_shuffle(draft, step);
    put_instruction(draft, step, "", NULL, NULL);
    if (step->assigns || !checks(draft, CHECK_RACE)) return;
    // A __syncwarp of part of a warp is taken to order nothing.
    put(draft, "and.b32 w0, %s, members; setp.eq.u32 p0, w0, members;",
        text_of_operand(draft, mask));
    put(draft, "shr.u32 w0, me, %d; add.s32 w0, w0, 1; @p0 bfi.b32 me, w0, me, %d, %d;",
        ME_SYNCS_SHIFT, ME_SYNCS_SHIFT, ME_SYNCS_BITS);
}

// A load or an atomic whose result may tell the thread to stop waiting.
static bool polls(const Draft *draft, const Step *step) {
    const PtxOperand *result = step->instruction.operands;
    return step->kind == STEP_ACCESS && step->assigns && step->access.warp == MEETING_STRONG &&
           (result->kind != PTX_OPERAND_REG || register_of(draft, result)->is_read);
}

void write_poll(Draft *draft, const Step *step) {
    if (!polls(draft, step)) return;
    const PtxOperand *result = step->instruction.operands;
    const PtxOperand *parts[] = {address_of(step)->items, result->count ? result->items : result};
    for (u32 i = 0; i < COUNT_OF(parts); i++) {
        u32 bits = parts[i]->kind == PTX_OPERAND_REG ? register_bits(draft, parts[i]) : 0;
        if (bits < 16 || bits > 64) continue;
        const char *held = bits == 64 ? "d0" : bits == 32 ? "w0" : "h0";
        put(draft, "mov.b%u %s, %s; cvt.u32.u%u w0, %s; add.s32 polled, polled, w0;", bits, held,
            text_of_operand(draft, parts[i]), bits, held);
    }
}

bool may_wait(const Draft *draft, const Step *branch) {
    bool computes = false;
    if (branch->kind != STEP_BRANCH || branch->target > step_number(draft, branch)) return false;
    for (const Step *step = &draft->steps.items[branch->target]; step < branch; step++) {
        if (polls(draft, step)) return true;
        computes |= step->assigns &&
                    !is_one_of(step->instruction.opcode, " ld ldu mov setp cvta cvt and not ");
    }
    return !computes;
}

// After a fault anywhere, a loop may be running on nonsense. And a thread whose polls give the same
// for very long may be in a deadlock.
void write_loop_watch(Draft *draft, const Step *branch) {
    u32 n = step_number(draft, branch);
    bool waits = may_wait(draft, branch);
    if (waits) {
        put(draft, "sub.s32 w0, polled, sum%u; setp.eq.u32 p0, w0, last%u; mov.b32 sum%u, polled;",
            n, n, n);
        put(draft, "mov.b32 last%u, w0; add.s32 idle%u, idle%u, 1;", n, n, n);
        put(draft, "@!p0 mov.b32 idle%u, 0; @!p0 mov.b32 since%u, 0;", n, n);
        put(draft, "and.b32 w0, idle%u, %d; setp.eq.u32 p0, w0, %d;", n, WATCH_EVERY - 1,
            WATCH_EVERY - 1);
    }
    put(draft,
        "add.s32 turns, turns, 1; and.b32 w0, turns, %d; setp.eq%s.u32 p0, w0, 0%s; @!p0 bra "
        "watched%u;",
        WATCH_EVERY - 1, waits ? ".or" : "", waits ? ", p0" : "", n);
    put(draft, "ld.volatile.global.u32 w0, [verdict]; setp.ne.or.u32 bad, w0, 0, bad;");
    if (waits) {
        put(draft,
            "mov.u64 d0, %%clock64; shr.u64 d0, d0, 16; cvt.u32.u64 w0, d0; or.b32 w0, w0, 1;");
        put(draft, "setp.eq.u32 p0, since%u, 0; @p0 mov.b32 since%u, w0; sub.s32 w0, w0, since%u;",
            n, n, n);
        put(draft, "setp.gt.or.s32 bad, w0, %d, bad; setp.gt.or.u32 bad, idle%u, %d, bad;",
            MOST_IDLE_TIME, n, MOST_IDLE_TURNS);
    }
    put_give_up(draft, "bad");
    put(draft, "watched%u:", n);
}

void write_exit(Draft *draft) {
    if (draft->collectives && checks(draft, CHECK_SYNC)) {
        put(draft, "shl.b32 w0, 1, lane; not.b32 w0, w0; mad.lo.s32 w1, lane, 4, warp_control;");
        put(draft, "st.volatile.shared.b32 [w1], w0;");
    }
    put(draft, "@bad red.global.max.u32 [verdict], number; exit;");
}
