// The threads of a halted launch: where they are, and how the user names them.
#pragma once
#include "tool/debug/code.h"

#include <stdio.h>

typedef struct StackFrame {
    DeviceFunction *function;
    u64 context;
    u32 instruction;
    u32 depth, inlining; // how many real calls lie around it, and how many inlined ones in the last
    CodeFrame code;
} StackFrame;

// Lanes of a warp that are in one place. It lasts until the machine runs.
typedef struct LaneGroup {
    WireGroup wire;
    const StackFrame *frames; // the innermost first
    u32 frame_count;
} LaneGroup;

typedef struct LaneGroups {
    const LaneGroup *all;
    u32 count;
} LaneGroups;

// A thread in one of its frames. Names and addresses mean what they do to it.
typedef struct Viewpoint {
    Machine *machine;
    ThreadId who;
    const StackFrame *frame;
} Viewpoint;

static inline ThreadId warp_leader(ThreadId who) {
    return (ThreadId){who.block, who.thread - who.thread % WARP_LANES};
}
static inline ThreadId first_thread_at(const WirePoint *point) {
    return (ThreadId){point->block, (u64)point->warp * WARP_LANES +
                                        (point->lanes ? lowest_bit(point->lanes) : 0)};
}
static inline bool point_has_thread(const WirePoint *point, ThreadId who) {
    return point->block == who.block && point->warp == who.thread / WARP_LANES &&
           point->lanes >> who.thread % WARP_LANES & 1;
}
static inline bool same_thread(ThreadId a, ThreadId b) {
    return a.block == b.block && a.thread == b.thread;
}

const u64 *threads_blocks(Machine *machine, size_t *count); // those that have begun and not ended
LaneGroups threads_of_warp(Machine *machine, ThreadId who); // none unless its block is one of those
const LaneGroup *threads_group(Machine *machine, ThreadId who); // or NULL
u32 threads_user_frame(const LaneGroup *group);    // the innermost that is no library's; else 0
const char *threads_state(const LaneGroup *group); // "waits at a barrier"

// A thread's place in its block, or a block's in the grid.
typedef struct Coordinates {
    bool given;
    u32 axes[3];
} Coordinates;

Coordinates coordinates_of(u64 index, const u32 shape[3]);
u64 coordinates_index(Coordinates at, const u32 shape[3]); // ANY_INDEX if they lie outside
// Takes "5", "2,3" or "(2, 3, 0)" from the start of the text.
bool coordinates_read(const char **text, Coordinates *at);
char *index_text(u64 index, const u32 shape[3]);           // "5", or "(2,3)"
char *thread_text(const WireLaunch *launch, ThreadId who); // "thread 5 of block 1"
// "threads 0-31, 40", of a rising list.
char *thread_list_text(const WireLaunch *launch, const u64 *threads, size_t count);
