// Writes loops and waits, so that a faulty kernel ends.
#include "engine/gpu/instrument/builder.h"

enum {
    WATCH_EVERY = 1 << 10, // turns of loops
    MOST_IDLE_TURNS = 1 << 18,
    MOST_IDLE_TIME = 1 << 16, // in units of 2^16 cycles
};

// Failed tests of a barrier in a row. The last is about a second.
enum {
    EAGER_TESTS = 32,
    NAP_NANOSECONDS = 1000,
    TESTS_AFTER_ALARM = 1 << 13,
    MOST_TESTS = 1 << 20
};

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
    if (!waits && is_sampled(builder)) return; // a warp that left would hang its warpgroup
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
    if (waits) {
        put(builder,
            "mov.u64 d0, %%clock64; shr.u64 d0, d0, 16; cvt.u32.u64 w0, d0; or.b32 w0, w0, 1;");
        put(builder,
            "setp.eq.u32 p0, since%u, 0; @p0 mov.b32 since%u, w0; sub.s32 w0, w0, since%u;", n, n,
            n);
        put(builder, "setp.gt.s32 p0, w0, %d; setp.gt.or.u32 p0, idle%u, %d, p0;", MOST_IDLE_TIME,
            n, MOST_IDLE_TURNS);
        put_give_up(builder, "p0");
    }
    put_alarm_test(builder);
    put(builder, "@!p0 bra watched%u;", n);
    write_exit(builder);
    put(builder, "watched%u:", n);
}

// It keeps w3, w4 and p3.
void write_patience(Builder *builder, const char *passed) {
    const char *label = new_label(builder);
    put(builder, "add.s32 failures, failures, 1; @%s mov.u32 failures, 0;", passed);
    put(builder, "setp.lt.u32 p0, failures, %d; @p0 bra %s;", EAGER_TESTS, label);
    put(builder, "min.u32 w0, failures, %d; nanosleep.u32 w0; mov.u32 w1, 0;", NAP_NANOSECONDS);
    put(builder, "setp.gt.u32 p0, failures, %d; @p0 ld.volatile.global.u32 w1, [verdict+%zu];",
        TESTS_AFTER_ALARM, offsetof(BatchVerdict, alarm));
    put(builder, "setp.ne.u32 p0, w1, 0; setp.gt.or.u32 p0, failures, %d, p0;", MOST_TESTS);
    put_give_up(builder, "p0");
    put(builder, "%s:", label);
}
