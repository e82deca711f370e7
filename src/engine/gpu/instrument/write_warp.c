// Writes the operations of a warp, so that one whose lanes do not all come is noticed, and ends.
#include "engine/gpu/instrument/builder.h"

// In a sampled kernel, one lane may keep the others waiting for as long as the kernel runs.
bool gathers_lanes(const Builder *builder) {
    return builder->collectives && checks(builder, CHECK_SYNC) && !is_sampled(builder);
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
    if (!gathers_lanes(builder) || (whole && number < builder->converged_until)) return;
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
    put(builder, "bfe.u32 w0, party, w0, 1; setp.eq.u32 p0, w0, 0;");
    put_suspicion(builder, SUSPECT_SYNC, "p0");
    put(builder, "full%u:", number);
}

void write_collective(Builder *builder, const KernelStep *step) {
    const PtxInstruction *instruction = &step->instruction;
    const PtxOperand *mask = &instruction->operands[instruction->operand_count - 1];
    write_gathering(builder, step, step->decoded.effects & EFFECT_ALIGNED ? NULL : mask);
    if (gathers_lanes(builder) && step->decoded.opcode == OPCODE_SHFL) check_shuffle(builder, step);
    follow_shuffle(builder, step);
    put_instruction(builder, step, "", NULL, NULL);
    if (step->assigns || !checks(builder, CHECK_RACE)) return;
    // A __syncwarp of part of a warp is taken to order nothing.
    put(builder, "and.b32 w0, %s, members; setp.eq.u32 p0, w0, members;",
        text_of_operand(builder, mask));
    put(builder, "shr.u32 w0, me, %d; add.s32 w0, w0, 1; @p0 bfi.b32 me, w0, me, %d, %d;",
        ME_SYNCS_SHIFT, ME_SYNCS_SHIFT, ME_SYNCS_BITS);
}
