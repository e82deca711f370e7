// Where a launch has halted.
#pragma once
#include "engine/cpu/state.h"
#include "finding/debug_wire.h"

typedef struct Standpoint {
    Run *run;
    // The running lanes and their next instruction. NULL at the first tick and at the last.
    Warp *warp;
    const Insn *point;
} Standpoint;

static inline WirePoint standpoint_on_wire(const Standpoint *now, u64 tick) {
    const Warp *warp = now->warp;
    return (WirePoint){tick,
                       warp->block->index,
                       (uintptr_t)warp->context->code->function,
                       warp->index,
                       warp->lanes.active,
                       now->point->ptx_index,
                       warp->context->depth};
}

// The launcher hands back only numbers that it was given.
static inline const void *subject_of(const WireRequest *request) {
    return memory_pointer(request->subject);
}
