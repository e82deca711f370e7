// Runs a warp's groups. The deepest call goes first, then the lowest instruction, which brings
// diverged lanes back together; a group that polls or runs long yields, so that all make progress.
#pragma once
#include "engine/cpu/state.h"

enum { QUANTUM = 1 << 15 };

void warps_begin(Block *block, Run *run, Worker *worker);
// Until each warp has exited, waits or has yielded once.
void warps_run(Block *block);
// Both, in a kernel whose only barriers are of the whole block.
void warps_begin_and_run(Block *block, Run *run, Worker *worker);
// Until every lane has exited, waits or has yielded, or the warp is preempted. True if some
// yielded.
bool warp_step(Warp *warp);
void warp_free(Warp *warp);
u64 warp_fingerprint(Warp *warp);

void stack_grow(WarpStack *stack, u32 slots);

// Points the warp's operands at a frame.
static inline void warp_enter(Warp *warp, const CallContext *context) {
    warp->context = context;
    lanes_set_bank(&warp->lanes, BANK_FRAME, warp->stack.slots + context->base);
    lanes_set_bank(&warp->lanes, BANK_CONSTANT, context->code->constants);
    warp->lanes.predicates = warp->stack.predicates + context->base;
    warp->undefined = warp->stack.undefined + context->base;
}

// Makes room for a frame, whose local memory these lanes have then never written.
void warp_open_frame(Warp *warp, const CallContext *context, u32 lanes);

static inline void warp_park(Warp *warp, const Insn *pc, u32 lanes, GroupState state) {
    for (Group *group = warp->groups; group < warp->groups + warp->group_count; group++) {
        if (group->pc != pc || group->context != warp->context || group->state != state) continue;
        group->lanes |= lanes;
        return;
    }
    warp->groups[warp->group_count++] = (Group){pc, warp->context, lanes, state};
}

// For a handler to return: the running lanes wait at `pc`.
static inline const Insn *warp_suspend(Warp *warp, const Insn *pc, GroupState state) {
    warp_park(warp, pc, warp->lanes.active, state);
    warp->lanes.active = 0;
    warp->stop = 0;
    return pc;
}

// For a handler to return when it has dealt with a whole warp that waits or has exited.
#define WARP_SETTLED ((const Insn *)UINTPTR_MAX) // NOLINT(performance-no-int-to-ptr)

const Insn *warp_yield(Warp *warp, const Insn *pc);  // when the fuel has run out
const Insn *warp_exit(Warp *warp, const Insn *insn); // of the running lanes
// They have read from a flag; `hash` covers where and what.
void warp_poll(Warp *warp, u64 hash);
void warp_doze(Warp *warp);
// Whether some thread has read a flag. Without fences, flags leave no trace in happens-before.
bool block_has_polled(const Block *block, const Run *run);

// Ends the launch as unchecked. `what` is the object of "cannot run".
void warp_report_unsupported(Warp *warp, const Insn *insn, const char *what);
const Insn *warp_refuse(Warp *warp, const Insn *insn, const char *what); // and the lanes exit
